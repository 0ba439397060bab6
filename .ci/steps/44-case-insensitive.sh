# The tests of rules on exFAT, which ignores case. It has no links, so those tests are skipped.
place=$(mktemp -d)
trap 'umount --lazy "$place/disk"; rm -rf "$place"' EXIT
mkdir "$place/disk"
truncate -s 64M "$place/image"
mkfs.exfat "$place/image" >/dev/null
mount -t exfat-fuse -o loop "$place/image" "$place/disk"
touch "$place/disk/probe"
test -e "$place/disk/PROBE"
ROOTGUARD_TEST_DIR=$place/disk npx vitest run test/guard/rules.test.js test/guard/paths.test.js
