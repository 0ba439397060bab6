# Sourced by the scripts beside it. They run the suite, or the test files that are named as
# arguments, with the binaries in prebuilds/. What they download stays in $ROOTGUARD_CACHE.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
cache=$(realpath -m "${ROOTGUARD_CACHE:-.cache}")
mkdir -p "$cache"
export PREBUILDS_ONLY=1
[ -d dist ] || npm run -s build:js

# from_npm NAME VERSION: prints the directory of a package, which may be for another platform.
from_npm() {
  local prefix=$cache/npm/${1//\//-}@$2
  [ -d "$prefix/node_modules/$1" ] ||
    npm install --prefix "$prefix" --no-save --force --ignore-scripts --silent "$1@$2" >&2
  echo "$prefix/node_modules/$1"
}

# from_conda DIRECTORY PACKAGE: prints the prefix that it is installed in.
from_conda() {
  [ -d "$cache/$1/conda-meta" ] || micromamba create -y -q -c conda-forge -p "$cache/$1" "$2" >&2
  echo "$cache/$1"
}

# suite_under NAME COMMAND ARGUMENT...: vitest runs on this machine's Node, but its workers and every
# Node that they start run as COMMAND, a line of shell.
suite_under() {
  export ROOTGUARD_NODE=$cache/$1/node
  mkdir -p "$cache/$1"
  printf '#!/bin/sh\nexec %s "$@"\n' "$2" >"$ROOTGUARD_NODE"
  chmod +x "$ROOTGUARD_NODE"
  shift 2
  NODE_OPTIONS="--require \"$PWD/scripts/run-on/exec-path.cjs\"" \
    node node_modules/vitest/vitest.mjs run "$@"
}
