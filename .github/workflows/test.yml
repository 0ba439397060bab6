name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  shipped:
    name: shipped binary, ${{ matrix.os }}, Node ${{ matrix.node }}
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025, windows-11-arm]
        node: [20, 24]
        include:
          - { os: ubuntu-24.04, node: 22 }
          - { os: ubuntu-24.04, node: 26 }
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: ${{ matrix.node }}
      - if: runner.os == 'Linux'
        name: Allow user namespaces, so that both back ends are tested
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: npm ci
      - run: npx vitest run

  alpine:
    name: shipped binary, Alpine
    runs-on: ubuntu-24.04
    container: node:24-alpine
    steps:
      - run: apk add build-base linux-headers git tar zip unzip xz bzip2 zstd
      - uses: actions/checkout@v5
      - run: npm ci
      - run: npx vitest run

  source:
    name: built from source, ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        os: [macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - run: npm ci
      - run: npm test

  ci:
    name: all of .ci/run
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # The steps need Debian and root, and they mount disks and make namespaces.
    container:
      image: node:20-bookworm
      options: --privileged --init --volume /dev:/dev
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
      - run: git config --global --add safe.directory "$PWD"
      - run: .ci/run
