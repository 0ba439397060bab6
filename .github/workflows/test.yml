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
        name: Let bubblewrap make user namespaces
        run: |
          sudo .ci/debian.sh bubblewrap
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: npm ci
      - run: npx vitest run

  alpine:
    name: shipped binary, Alpine
    runs-on: ubuntu-24.04
    container: node:24-alpine
    steps:
      - run: apk add build-base linux-headers git tar zip unzip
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

  package:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - uses: mamba-org/setup-micromamba@v2
      - run: sudo .ci/debian.sh llvm-19 clang-format-19 clang-tidy-19 g++-mingw-w64-x86-64-posix
      - run: npm ci
      - run: .ci/run .ci/steps/{30-lint,80-prebuilds,81-install}.sh
