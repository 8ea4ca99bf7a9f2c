#!/usr/bin/env bash
# Runs every test, after installing what they need.
set -euo pipefail
cd "$(dirname "$0")/.."

# Keeps Mesa quiet on a machine with no desktop, and the tests out of the user's own cache.
export NODEVICE_SELECT=1
export KERNSTREAM_CACHE=$PWD/target/device-cache

source scripts/debian.sh

# The GPU tests never skip, so a machine with no adapter gets Mesa's software one, lavapipe.
cargo test --locked --no-run
kernstream=${CARGO_TARGET_DIR:-target}/debug/kernstream
if [[ $("$kernstream" devices --json) == *'"adapters":[]'* ]]; then
    install_debian_packages mesa-vulkan-drivers libvulkan1
fi

cargo test --locked
scripts/test-paths.sh
scripts/test-python.sh
