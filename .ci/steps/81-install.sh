# The packed package: installed, bundled and linted. Also the GitHub workflows.
source scripts/cache.sh
PNPM=$(from_npm pnpm 10.34.9)/bin/pnpm.cjs
BUN=$(from_npm @oven/bun-linux-x64 1.4.4)/bin/bun
NFT=$(from_npm @vercel/nft 1.11.23)
export PNPM BUN NFT
ROOTGUARD_TESTS=all npx vitest run test/install

tarball=$cache/$(npm pack --silent --ignore-scripts --pack-destination "$cache")
"$(from_npm publint 0.3.25)/../.bin/publint" --strict "$tarball"
"$(from_npm @arethetypeswrong/cli 0.18.5)/../../.bin/attw" "$tarball"
"$(from_conda actionlint actionlint=1)/bin/actionlint"
