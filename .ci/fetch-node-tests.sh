#!/usr/bin/env bash
# Unpacks the tests of Debian's nodejs source package (Node 20) into .cache/node-tests, leaving the
# machine's own apt set-up as it is.
set -euo pipefail
cache=$PWD/.cache
[ -d "$cache/node-tests/test/parallel" ] && exit 0
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

mirror() { apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep '/debian/$' | head -1; }
keyring=$(dpkg -L debian-archive-keyring | grep 'archive-keyring.gpg$' | head -1)
mkdir -p lists/partial parts
echo "deb-src [signed-by=$keyring] $(mirror) trixie main" >sources.list
own=(-qq -o "Dir::Etc::SourceList=$work/sources.list" -o "Dir::Etc::SourceParts=$work/parts"
  -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o APT::Sandbox::User="$(id -un)")
apt-get "${own[@]}" update
apt-get "${own[@]}" source --download-only nodejs

mkdir node-tests
tar -xf nodejs_*.orig.tar.* -C node-tests --strip-components=1 --wildcards \
  '*/test/common' '*/test/fixtures' '*/test/parallel/test-fs-*' --no-wildcards-match-slash
echo '{ "type": "commonjs" }' >node-tests/package.json
mkdir -p "$cache"
mv node-tests "$cache/"
