# Sourced from the top of the repository. What these fetch stays in $ROOTGUARD_CACHE.
cache=$(realpath -m "${ROOTGUARD_CACHE:-.cache}")
mkdir -p "$cache"

# from_npm NAME VERSION: prints the directory of a package, which may be for another platform.
from_npm() {
  local prefix=$cache/npm/${1//\//-}@$2
  [ -d "$prefix/node_modules/$1" ] ||
    npm install --prefix "$prefix" --no-save --force --ignore-scripts --loglevel error "$1@$2" >&2 ||
    return
  echo "$prefix/node_modules/$1"
}

# from_conda NAME PACKAGE...: prints the prefix that the packages are installed in.
from_conda() {
  local prefix=$cache/$1
  shift
  [ -d "$prefix/conda-meta" ] || micromamba create -y -q -c conda-forge -p "$prefix" "$@" >&2 || return
  echo "$prefix"
}

# use_node MAJOR: puts that version of Node first in $PATH.
use_node() {
  PATH=$(from_conda "node-$1" "nodejs=$1")/bin:$PATH
}

# Puts zig in $ZIG.
use_zig() {
  ZIG=$(from_conda zig zig=0.15.2)/bin/zig
  export ZIG ZIG_GLOBAL_CACHE_DIR=$cache/zig-cache ZIG_LOCAL_CACHE_DIR=$cache/zig-cache
}
