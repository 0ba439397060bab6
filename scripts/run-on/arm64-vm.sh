#!/usr/bin/env bash
# Debian 13 for arm64 in an emulated machine: arm64-vm.sh [test files]
#
# The launcher's filter and broker depend on the processor's system calls, which only a kernel for
# that processor can test. This is far slower than the host, so by default only the
# tests of confinement run. The whole system is the kernel's initial archive, and lives in memory.
source "$(dirname "$0")/prepare.sh"
[ $# -gt 0 ] || set -- test/sandbox test/workspace/commands-{confined,ending}.test.js
.ci/debian.sh mmdebstrap qemu-system-arm cpio debian-archive-keyring
modules=$(modules_for linux arm64)
system=$cache/debian-arm64
if [ ! -d "$system/boot" ]; then
  packages=base-files,bash,dash,coreutils,findutils,grep,sed,mawk,util-linux,mount,procps,iproute2
  mmdebstrap --quiet --variant=extract --architectures=arm64 \
    --include=$packages,curl,git,python3,gcc,libc6-dev,nodejs,linux-image-arm64 \
    trixie "$system" "$(debian_mirror)"
  rm -rf "$system"/usr/{lib/modules,share/{doc,locale,man}} "$system/var/cache"
  ln -s gcc "$system/usr/bin/cc"
  ln -s mawk "$system/usr/bin/awk"
  echo 'root:x:0:0::/root:/bin/sh' >"$system/etc/passwd"
  echo '127.0.0.1 localhost' >"$system/etc/hosts"
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
project=$work/own/srv/rootguard
mkdir -p "$project" "$work/own/mnt"
cp -a package.json vitest.config.js dist docs prebuilds src test "$modules" "$project"
cat >"$work/own/init" <<END
#!/bin/bash
export PATH=/usr/bin:/usr/sbin HOME=/root PREBUILDS_ONLY=1 NO_COLOR=1 CI=true
# pivot_root refuses the kernel's first root, so a copy of that mount takes its place.
if [ -z "\$1" ]; then
  mount --bind / /mnt && cd /mnt && mount --move . / && exec chroot . /init moved
fi
mount -t proc proc /proc && mount -t sysfs sysfs /sys && mount -t devtmpfs dev /dev
mkdir /dev/{pts,shm} && mount -t devpts -o ptmxmode=666 devpts /dev/pts
mount -t tmpfs tmpfs /dev/shm && mount -t tmpfs tmpfs /tmp && ln -s /proc/self/fd /dev/fd
ip link set lo up && uname -rm && cd /srv/rootguard
node node_modules/vitest/vitest.mjs run --testTimeout 900000 --maxWorkers 1 ${*@Q} 2>&1 | cat
echo "vitest exited with \${PIPESTATUS[0]}"
echo o >/proc/sysrq-trigger && sleep 60
END
chmod +x "$work/own/init"
for top in "$system" "$work/own"; do (cd "$top" && find . | cpio --quiet -o -H newc); done >"$work/initrd"

qemu-system-aarch64 -machine virt -cpu cortex-a72 -smp 2 -m 6G -nic none -nographic -no-reboot \
  -kernel "$system"/boot/vmlinuz-* -initrd "$work/initrd" -append 'quiet panic=-1' </dev/null |
  tee "$work/log"
grep -q '^vitest exited with 0' "$work/log"
