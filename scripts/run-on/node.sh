#!/usr/bin/env bash
# Another version of Node: node.sh 24 [test files]
source "$(dirname "$0")/prepare.sh"
PATH=$(from_npm "node-linux-$(node -p process.arch)" "$1")/bin:$PATH
shift
node --version
node node_modules/vitest/vitest.mjs run "$@"
