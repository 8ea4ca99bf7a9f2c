#!/usr/bin/env bash
# Runs every test, after installing what they need.
set -euo pipefail
cd "$(dirname "$0")/.."

# Keeps Mesa quiet on a machine with no desktop.
export NODEVICE_SELECT=1

source scripts/debian.sh

# The GPU tests never skip, so a machine with no adapter gets Mesa's software one, lavapipe.
cargo test --locked --no-run
devices=$("${CARGO_TARGET_DIR:-target}/debug/kernstream" devices --json)
if [[ $devices == *'"adapters":[]'* ]]; then
    install_debian_packages mesa-vulkan-drivers libvulkan1
fi

cargo test --locked
# Lavapipe hides a missing barrier within one vector, so the engines also run with its shortest.
LP_NATIVE_VECTOR_WIDTH=128 MESA_SHADER_CACHE_DISABLE=true cargo test --locked --test suite -- golden:: edits:: curves_follow_the_reference images_tables
scripts/test-python.sh
