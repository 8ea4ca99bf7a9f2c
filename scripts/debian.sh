# Sourced by the scripts that install what they need.

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

install_debian_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "Please install your system's equivalent of: $*" >&2
        exit 1
    fi
    as_root apt-get update -qq
    as_root apt-get install -y -qq --no-install-recommends "$@"
}
