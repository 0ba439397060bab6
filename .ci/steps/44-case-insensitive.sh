# The tests of rules on a disk that ignores case, and that has links.
.ci/debian.sh ntfs-3g
place=$(mktemp -d)
trap 'umount --lazy "$place/disk"; rm -rf "$place"' EXIT
mkdir "$place/disk"
truncate -s 64M "$place/image"
mkntfs --fast --force --quiet "$place/image" 2>/dev/null
lowntfs-3g -o ignore_case "$place/image" "$place/disk"
touch "$place/disk/probe" && test -e "$place/disk/PROBE"
ROOTGUARD_TEST_DIR=$place/disk npx vitest run test/guard/rules.test.js test/guard/paths.test.js
