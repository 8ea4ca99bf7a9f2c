#!/usr/bin/env bash
# Tests other platforms, drivers and compilers, and the packages, from Debian on x86-64.
# Usage: test-elsewhere.sh [arm] [windows] [macos] [oldest-rust] [drivers] [packages]
# With no argument it does them all. It needs rustup and micromamba, and installs the rest.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/debian.sh

export NODEVICE_SELECT=1 CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}
tools=$CARGO_TARGET_DIR/elsewhere
native=$CARGO_TARGET_DIR/debug/kernstream
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$tools"

conda_environment() {
    [ -d "$tools/$1" ] || micromamba create --yes --quiet --prefix "$tools/$1" --channel conda-forge "$2"
}

# Models that the given command saves must open here, predict alike and learn on, and the other way round.
exchange_models() {
    cargo test --locked --no-run --quiet
    foreign() { "${foreign_command[@]}" "$@"; }
    local foreign_command=("$@") data
    "$native" simulate friedman,samples=600,dim=3 |
        awk '{ print (NR == 1 ? "shop,day" : "s" NR % 23 ",2024-01-1" NR % 9) "," $0 }' >"$scratch/points"
    "$native" simulate curves,samples=300,grid=12 >"$scratch/curves"
    (
        cd "$scratch"
        exec 2> >(grep -v '^note: ' >&2)
        for fit in "points" "points --raw --budget 64" "points --delay 1 --warm-up 200 --budget 64" "curves --curves"; do
            data=${fit%% *}
            for saver in "$native" foreign; do
                "$saver" fit $fit --model model --json >/dev/null
                for opener in "$native" foreign; do
                    "$opener" fit "$data" --from model --json >/dev/null
                done
                paste <("$native" predict model "$data") <(foreign predict model "$data") | awk '
                    NR > 1 { squares += $1 ^ 2; if (($1 - $2) ^ 2 > gap) gap = ($1 - $2) ^ 2 }
                    NF != 2 { gap = 1e300 }
                    END { exit !(NR > 1 && gap <= 2e-5 ^ 2 * squares / NR) }'
            done
        done
    )
}

arm() {
    local target=aarch64-unknown-linux-gnu
    as_root dpkg --add-architecture arm64
    install_debian_packages qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross \
        libvulkan1:arm64 mesa-vulkan-drivers:arm64
    rustup target add $target
    export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
    export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER=qemu-aarch64
    # An emulated processor with wider vectors than NEON's only slows lavapipe down.
    export QEMU_CPU=neoverse-n1

    # Emulated lavapipe is too slow for the property tests, so the command checks NEON's other paths.
    cargo test --locked --target $target --test suite -- golden:: budget:: formats:: --skip mutated
    local command=(qemu-aarch64 "$CARGO_TARGET_DIR/$target/debug/kernstream") case precision
    for case in friedman,dim={3,40}" --kernel "{gaussian,laplace,matern32,"matern52 --length-scale 0.02"} \
        "friedman --budget 64 --average uniform" "friedman --step 0.1,0.2,0.5 --reg 0,0.01 --loss huber" \
        "spline --kernel spline1" "min --kernel brownian" curves,grid={12,130}; do
        for precision in f32 f64; do
            "${command[@]}" check sim:$case --raw --samples 700 --engine cpu --precision $precision --json |
                grep '"instruction_set":"neon"' >/dev/null
        done
    done
    exchange_models "${command[@]}"
}

# Wine 8 lacks the one function of bcryptprimitives.dll that Rust's standard library calls.
supply_process_prng() {
    local library=$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll
    [ -f "$library" ] || x86_64-w64-mingw32-gcc -shared -x c - -ladvapi32 -o "$library" <<'C'
#include <windows.h>
#include <ntsecapi.h>
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE bytes, SIZE_T len) { return RtlGenRandom(bytes, len); }
C
}

# Wine turns SIGINT into the console's Ctrl-C, which a Windows test could not send to one child alone.
ctrl_c_saves_the_model() {
    local status=0 answer pid
    set -m
    coproc fit { exec wine "$1" fit - --raw --trace - --model "$scratch/stopped"; }
    set +m
    pid=$fit_PID
    printf 'x,y\r\n1,2\r\n2,3\r\n' >&"${fit[1]}"
    for _ in 1 2 3; do read -r answer <&"${fit[0]}"; done
    kill -INT "$pid"
    wait "$pid" || status=$?
    [[ $status == 1 && $answer == 2,* ]]
    "$native" inspect "$scratch/stopped" --json | grep -q '"samples":2,'
}

windows() {
    local target=x86_64-pc-windows-gnu
    install_debian_packages wine wine64 gcc-mingw-w64-x86-64 xvfb xauth mesa-vulkan-drivers libvulkan1
    rustup target add $target
    export WINEPREFIX=$tools/wine WINEDEBUG=-all LC_ALL=C.UTF-8
    export CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER=wine
    [ -d "$WINEPREFIX" ] || wine wineboot --init
    supply_process_prng

    # Wine's DirectX 12 has no shader compiler, and it reaches Vulkan only through a display.
    export WGPU_BACKEND=vulkan
    wineserver -k || true
    xvfb-run --auto-servernum cargo test --locked --target $target --test suite -- command:: input:: saving:: golden::
    wineserver -w
    exchange_models wine "$CARGO_TARGET_DIR/$target/debug/kernstream.exe"
    ctrl_c_saves_the_model "$CARGO_TARGET_DIR/$target/debug/kernstream.exe"
}

macos() {
    local target=aarch64-apple-darwin
    rustup target add $target
    # A check links nothing, so the dependencies' C, which needs Apple's compiler, is left unbuilt.
    CC_aarch64_apple_darwin=true AR_aarch64_apple_darwin=true \
        cargo check --locked --workspace --all-targets --target $target
}

oldest-rust() {
    local version
    version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
    conda_environment "rust-$version" "rust=$version"
    export PATH=$tools/rust-$version/bin:$PATH CARGO_TARGET_DIR=$tools/target-$version
    rustc --version | grep -F "rustc $version."
    # Unoptimised, since only the build is in question.
    local quickly=(--locked --config profile.dev.opt-level=0 --config 'profile.dev.package."*".opt-level=0')
    cargo build "${quickly[@]}" --workspace --all-targets
    "$CARGO_TARGET_DIR/debug/kernstream" check sim:friedman,samples=300 --raw
}

drivers() {
    if [ ! -d "$tools/chromium" ]; then
        (cd "$scratch" && apt-get download -qq chromium-common && dpkg -x chromium-common*.deb "$tools/chromium")
    fi
    cargo test --locked --no-run
    export VK_DRIVER_FILES=$tools/chromium/usr/lib/chromium/vk_swiftshader_icd.json
    "$native" devices
    cargo test --locked --test suite -- golden:: trajectories:: edits:: budget:: kernels:: paths:: \
        --skip 50000 --skip million
}

# What is installed is the last commit.
packages() {
    local repository=$PWD fit="fit sim:friedman,samples=500 --test sim:friedman,seed=1"
    local python_fit='import kernstream as k, kernstream.lab as lab
X, y, _ = lab.simulate("friedman,samples=500")
assert k.OnlineKernelRegressor().fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.8'
    export CARGO_TARGET_DIR=$tools/target-packages
    git clone --quiet "$repository" "$scratch/clone"
    cd "$scratch"

    cargo package --locked --no-verify --manifest-path clone/Cargo.toml
    tar -xf "$CARGO_TARGET_DIR"/package/kernstream-*.crate
    cargo install --locked --root from-crate --path kernstream-*/
    cargo install --locked --root from-git --git "file://$repository" kernstream
    for root in from-crate from-git; do "$root/bin/kernstream" $fit; done

    python3 -m venv environment
    environment/bin/pip install --quiet build
    # The wheel is built from the source distribution, which tries both.
    environment/bin/python -m build --outdir dist clone/python
    for package in dist/*.whl "git+file://$repository#subdirectory=python"; do
        environment/bin/pip install --quiet "$package"
        environment/bin/python -c "$python_fit"
        environment/bin/pip uninstall --quiet --yes kernstream
    done
}

all=(arm windows macos oldest-rust drivers packages)
for part in "${@:-${all[@]}}"; do
    [[ " ${all[*]} " == *" $part "* ]] || { echo "$part is none of: ${all[*]}" >&2; exit 2; }
    ("$part")
    echo "$part: passed"
done
