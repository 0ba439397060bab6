name: publish

on:
  release:
    types: [published]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yml

  publish:
    needs: test
    runs-on: ubuntu-24.04
    environment: npm
    permissions:
      contents: read
      # npm's trusted publishing, and the provenance statement.
      id-token: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 24
          package-manager-cache: false
      - run: test "v$(node -p 'require("./package.json").version')" = "$GITHUB_REF_NAME"
      # Provenance needs the package to name the repository that builds it.
      - run: npm pkg set repository.type=git "repository.url=git+$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
      - run: npm ci
      - run: npm publish --provenance --access public
