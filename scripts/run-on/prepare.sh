# Sourced by the scripts beside it. They run the suite, or the test files that are named as their
# last arguments, with the binaries in prebuilds/.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
source scripts/cache.sh
export PREBUILDS_ONLY=1
NODE_VERSION=24.18.1
