# Sourced by the scripts beside it. They run the suite, or the test files that are named as their
# last arguments, with the binaries in prebuilds/.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
source scripts/cache.sh
export PREBUILDS_ONLY=1

debian_mirror() {
  apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep '/debian/$' | sed -n 1p
}

# modules_for OS CPU: prints the path of a node_modules for that platform.
modules_for() {
  local prefix=$cache/modules-$1-$2
  if ! cmp -s package-lock.json "$prefix/installed.json"; then
    mkdir -p "$prefix"
    cp package.json package-lock.json "$prefix"
    npm ci --prefix "$prefix" --os="$1" --cpu="$2" --ignore-scripts --silent >&2 || return
    cp package-lock.json "$prefix/installed.json"
  fi
  echo "$prefix/node_modules"
}
