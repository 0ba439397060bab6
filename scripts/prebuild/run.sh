#!/usr/bin/env bash
# Rebuilds the binaries in prebuilds/ that are stale, or the targets that are named.
set -euo pipefail
source scripts/cache.sh
use_zig
ROOTGUARD_CACHE=$cache node scripts/prebuild/build.js "$@"
