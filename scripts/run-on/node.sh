#!/usr/bin/env bash
# Another version of Node: node.sh 24 [test files]
source "$(dirname "$0")/prepare.sh"
use_node "$1"
shift
node --version
node node_modules/vitest/vitest.mjs run "$@"
