#!/usr/bin/env bash
# Installs those of the named Debian packages that are missing.
set -eu
dpkg -s "$@" >/dev/null 2>&1 && exit 0
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
