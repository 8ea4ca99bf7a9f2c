#!/usr/bin/env bash
# Runs the engines' tests on every path of the GPU: with subgroups of 4, 8 and 16, and both kinds of exp2.
#
# That takes the lavapipe of Mesa 26, which comes from conda-forge if micromamba is at hand. Without it
# the tests run on the machine's own adapter, and the last line says what that could not cover.
set -euo pipefail
cd "$(dirname "$0")/.."

export NODEVICE_SELECT=1
export KERNSTREAM_CACHE=$PWD/target/device-cache
# Mesa's own cache would hand back shaders that were compiled for another size of subgroup.
shader_cache=$PWD/target/mesa-shaders

mesa=$PWD/target/mesa
if [ ! -d "$mesa" ] && [ "$(uname -sm)" = "Linux x86_64" ] && command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --prefix "$mesa" --channel conda-forge 'mesa-lavapipe>=26'
fi
if [ -d "$mesa" ]; then
    export VK_DRIVER_FILES=$mesa/share/vulkan/icd.d/lvp_icd.x86_64.json
fi

# Lavapipe's subgroups are its vectors, of this many bits, and it has matrices only at 256.
# The tests in `paths::` take every path in turn.
engine_tests() {
    local bits=$1 exp2=$2
    shift 2
    echo "== vectors of $bits bits, $exp2 exp2"
    LP_NATIVE_VECTOR_WIDTH=$bits KERNSTREAM_EXP2=$exp2 MESA_SHADER_CACHE_DIR=$shader_cache/$bits \
        cargo test --locked --quiet --lib --test suite -- self_test:: paths:: golden:: "$@"
}
engine_tests 128 polynomial edits:: curves_follow_the_reference
engine_tests 256 builtin edits:: curves_follow_the_reference long_inputs
# The skipped test needs f64, on which lavapipe crashes at this size.
engine_tests 512 polynomial edits:: curves_follow_the_reference --skip one_wild_input

cargo build --locked --quiet
lacking=$("${CARGO_TARGET_DIR:-target}/debug/kernstream" devices | grep -B 1 chosen: | grep -oE 'no \w+' || true)
if [ -n "$lacking" ]; then
    echo "NOT TESTED: this adapter has" $lacking "path. With micromamba, Mesa 26 is installed to test them."
    [ -z "${CI:-}" ]
fi
