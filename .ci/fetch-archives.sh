#!/usr/bin/env bash
# Fetches ordinary archives that others made into .cache/archives, for test/archive/corpus.ci.test.js.
# None comes from a set of fuzzed, crashing or malicious files.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/cache.sh
top=$cache/archives
stamp=$(sha256sum <"$0")
[ "$(cat "$top/stamp" 2>/dev/null)" != "$stamp" ] || exit 0
rm -rf "$top"
mkdir -p "$top"/{debs,files,apt/partial}

# Upstream's own releases, in gzip, bzip2 and xz, made by many versions of many programs.
sources=(bzip2 cowsay dash dos2unix ed figlet hello jq libogg libpng1.6 libusb-1.0 lz4 lzop mawk
  ncompress npth libassuan libksba pigz psmisc pv rhash six sl time tree unzip zip zlib)
# Each is two tars itself. Most also hold jars, wheels, office documents or other zips.
packages=(tzdata linux-libc-dev base-files ca-certificates manpages ncurses-base
  python3-pip-whl python3-setuptools-whl python3-wheel-whl python3-docx python3-docutils
  libcommons-cli-java libcommons-io-java libslf4j-java libjansi-java junit4 libhamcrest-java
  debian-history maint-guide)
# The oldest were packed by tar programs that npm has long since replaced.
modules=(async@0.1.22 chalk@0.1.0 coffee-script@1.0.0 colors@0.5.1 commander@0.5.2 connect@1.0.0
  debug@0.1.0 express@2.5.11 glob@3.1.21 graceful-fs@1.1.14 inherits@1.0.0 jade@0.26.3
  lodash@0.9.2 mime@1.2.4 minimist@0.0.8 mkdirp@0.3.0 moment@1.7.2 ms@2.1.3 optimist@0.3.7
  q@0.9.7 qs@0.4.2 request@2.9.203 semver@1.0.14 underscore@1.1.7 uuid@3.4.0 ws@8.18.0)

# apt gets its own list of sources, so that the system's stays as it is.
apt-get indextargets --format '$(REPO_URI) $(RELEASE)' 'Origin: Debian' | grep -v -- '-\(updates\|security\)$' | sort -u |
  awk '{ print "deb", $0, "main"; print "deb-src", $0, "main" }' >"$top/sources.list"
apt=(apt-get -qq -o "Dir::Etc::SourceList=$top/sources.list" -o Dir::Etc::SourceParts=-
  -o "Dir::State::Lists=$top/apt" -o "Dir::Cache=$top/apt" -o Dir::State::status=/dev/null
  -o APT::Sandbox::User=root)
"${apt[@]}" update

cd "$top/files"
"${apt[@]}" source --download-only --only-source "${sources[@]}" >/dev/null
npm pack --silent --ignore-scripts "${modules[@]}" >/dev/null
(cd ../debs && "${apt[@]}" download "${packages[@]}")
for deb in ../debs/*.deb; do
  name=$(basename "${deb%%_*}")
  mkdir "$name"
  ar x --output "$name" "$deb"
  dpkg-deb -x "$deb" "../debs/$name"
  find "../debs/$name" -type f -regextype egrep -regex '.*\.(zip|jar|whl|docx|odt|epub)' -exec cp -t "$name" {} +
done
# Debian and npm have hardly any zstd. A conda package is a zip of two such tars.
CONDA_PKGS_DIRS=$top/conda micromamba create -y -q -p "$top/conda/env" -c conda-forge --no-deps tzdata six bzip2
find "$top/conda" -name '*.conda' -exec cp {} . ';' -exec unzip -q {} '*.tar.zst' ';'

find . -type f \( -name debian-binary -o -name '*.dsc' -o -name '*.asc' -o -name '*.diff.gz' \) -delete
rm -rf "$top"/{debs,apt,conda,sources.list}
echo "$stamp" >"$top/stamp"
