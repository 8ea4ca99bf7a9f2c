#!/usr/bin/env bash
# Builds the Python package into an environment under target/, and tests it. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

# Keeps Mesa quiet on a machine with no desktop.
export NODEVICE_SELECT=1
export VIRTUAL_ENV=$PWD/target/venv
export PATH=$VIRTUAL_ENV/bin:$PATH

# The copy of pyproject.toml records what the environment was made from.
if ! cmp -s python/pyproject.toml "$VIRTUAL_ENV/pyproject.toml"; then
    python3 -m venv "$VIRTUAL_ENV"
    pip install --quiet 'pip>=25.1'
    pip install --quiet --group python/pyproject.toml:test --group python/pyproject.toml:lint
    cp python/pyproject.toml "$VIRTUAL_ENV"
fi

# The tests pass models to and from the command, which the Rust tests build too.
cargo test --locked --no-run --quiet
export PATH=${CARGO_TARGET_DIR:-$PWD/target}/debug:$PATH

cd python
maturin develop --quiet
pytest --quiet "$@"
