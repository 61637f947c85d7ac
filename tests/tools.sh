# shellcheck shell=bash
# Installs what the tests, the checks and the benchmark need. Source it from the root of the repository.

tools=$PWD/target/tools
PATH=$PATH:$tools/conda/bin:$tools/python/bin

has() { command -v "$1" >/dev/null; }

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

from_debian() {
    has apt-get && as_root apt-get update -qq &&
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qqy --no-install-recommends "$@" >/dev/null
}

from_brew() { has brew && brew install "$@"; }

# from_conda FOLDER PACKAGE...: installs into $tools/FOLDER.
from_conda() {
    local prefix=$tools/$1 verb=create manager
    shift
    [ ! -d "$prefix/conda-meta" ] || verb=install
    for manager in micromamba mamba conda; do
        if has $manager; then
            $manager $verb -qy -p "$prefix" --override-channels -c conda-forge "$@"
            return
        fi
    done
    return 1
}

# Installs into $tools/python.
from_pypi() {
    [ -x "$tools/python/bin/pip" ] || python3 -m venv "$tools/python" ||
        { from_debian python3-venv && python3 -m venv "$tools/python"; } || return
    "$tools/python/bin/pip" install -q --disable-pip-version-check "$@"
}

missing() {
    echo "$1 is needed and could not be installed. Put it on PATH and try again." >&2
    exit 1
}

need_redis() {
    has redis-server || from_debian redis-server || from_brew redis || from_conda conda redis-server || missing redis-server
}

need_bitmapist() {
    "$tools/python/bin/python" -c 'import bitmapist' 2>/dev/null || from_pypi bitmapist || missing "Python with bitmapist"
}

need_roaring() {
    "$tools/python/bin/python" -c 'import pyroaring' 2>/dev/null || from_pypi pyroaring || missing "Python with pyroaring"
}

need_duckdb() {
    "$tools/python/bin/python" -c 'import duckdb' 2>/dev/null || from_pypi duckdb || missing "Python with duckdb"
}

# Prints the path of SeaweedFS, which is an S3 server.
s3_server() {
    command -v weed && return
    [ -x "$tools/seaweedfs/bin/weed" ] || from_conda seaweedfs seaweedfs >&2 || missing "SeaweedFS's weed"
    echo "$tools/seaweedfs/bin/weed"
}

# Prints the path of a server from conda-forge, such as redis-server=8.8 or valkey-server.
server_from_conda() {
    local folder=${1/=/-} program=${1%=*}
    [ -x "$tools/$folder/bin/$program" ] || from_conda "$folder" "$1" >&2 || missing "$1"
    echo "$tools/$folder/bin/$program"
}
