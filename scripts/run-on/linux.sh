#!/usr/bin/env bash
# Another Linux target: linux.sh x64|arm64 glibc|musl [test files]
#
# The process has no other C library than that target's: glibc 2.28, the oldest that Node supports,
# or musl. Node's own builds are for glibc, so under musl glibc-extras.c gives it what it lacks.
# vitest itself runs on this machine's Node, and its workers on the target's.
source "$(dirname "$0")/prepare.sh"
arch=$1 libc=$2
shift 2
case $arch in
  x64) cpu=x86_64 conda=linux-64 debian=amd64 loader=ld-linux-x86-64.so.2 emulator= ;;
  arm64)
    cpu=aarch64 conda=linux-aarch64 debian=arm64 loader=ld-linux-aarch64.so.1
    # Debian 12's qemu answers ENOSYS to openat2, and conda-forge's passes it on.
    emulator=$(from_conda qemu qemu-execve-aarch64=10)/bin/qemu-execve-aarch64
    ;;
  *) echo "$arch is neither x64 nor arm64" >&2 && exit 2 ;;
esac
# Debian's and conda-forge's builds need shared libraries that would not load under these C libraries.
node=$(from_npm "node-linux-$arch" 24.18.1)/bin/node
prefix=$(from_conda "glibc-$arch" --platform $conda "sysroot_$conda=2.28" libstdcxx)
home=$cache/linux-$arch-$libc
mkdir -p "$home/lib"
cp -u "$prefix"/lib/{libstdc++.so.6,libgcc_s.so.1} "$home/lib"

case $libc in
  glibc)
    system=$prefix/$cpu-conda-linux-gnu/sysroot/lib64
    start=("$system/$loader" --library-path "$home/lib:$system")
    ;;
  musl)
    if [ ! -d "$home/usr" ]; then
      mkdir -p "$home/lists/partial"
      apt=(apt-get -qq -o "APT::Architectures=$debian" -o "APT::Architecture=$debian"
        -o "Dir::State::Lists=$home/lists" -o "Dir::Cache=$home" -o "APT::Sandbox::User=$(id -un)")
      (cd "$home" && "${apt[@]}" update && "${apt[@]}" download musl && dpkg-deb -x musl_*.deb . && mkdir -p usr)
    fi
    use_zig
    "$ZIG" cc -target $cpu-linux-musl -shared -O2 scripts/run-on/glibc-extras.c -o "$home/lib/$loader"
    # The loader must drop an even number of arguments, or arm64's stack starts out misaligned.
    start=("$(find "$home" -name libc.so)" --library-path "$home/lib" --)
    export LIBC=musl
    ;;
  *) echo "$libc is neither glibc nor musl" >&2 && exit 2 ;;
esac

export ROOTGUARD_NODE=$home/node
printf '#!/bin/bash\nexec %s "$@"\n' "$(printf '%q ' ${emulator:+"$emulator"} "${start[@]}" "$node")" >"$ROOTGUARD_NODE"
chmod +x "$ROOTGUARD_NODE"
"$ROOTGUARD_NODE" -p '`${process.version} ${process.arch} ${require("node-gyp-build").path()}`'
# One test starts this Node in a sandbox, which hides its loader. Jest has an addon of its own for
# this machine alone, and one test preloads a library built for x64.
skipped="an IPC channel work|Jest loads it${emulator:+|as in gVisor}"
vitest=(node node_modules/vitest/vitest.mjs run --testTimeout 300000 -t "^(?!.*($skipped))" "$@")
export NODE_OPTIONS="--require \"$PWD/scripts/run-on/exec-path.cjs\""
[ -n "$emulator" ] || exec "${vitest[@]}"
# qemu emulates no seccomp, so the launcher for x64 stands in. arm64-vm.sh runs the one for arm64.
unshare --mount bash -c 'mount --bind prebuilds/linux-{x64,arm64}/rootguard-launcher && exec "$@"' - "${vitest[@]}"
