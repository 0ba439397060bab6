#!/usr/bin/env bash
# Windows Node under Wine 10. Debian 12's Wine 8 lacks POSIX-style rename and delete, so Debian 13
# is installed in the cache, which takes root and 1.5 GB.
source "$(dirname "$0")/prepare.sh"
node=$(from_conda node-win --platform win-64 nodejs=22)
.ci/debian.sh debootstrap bubblewrap
if [ ! -x "$cache/wine/usr/bin/wine-stable" ]; then
  debootstrap --variant=minbase --include=wine,wine64 trixie "$cache/wine" "$(debian_mirror)" >/dev/null
fi

modules=$(modules_for win32 x64)
mkdir -p "$cache/wine-home"
# Not as root, for whom Wine ignores the read-only attribute.
enter() {
  bwrap --bind "$cache/wine" / --dev /dev --proc /proc --tmpfs /tmp \
    --unshare-all --uid 1000 --gid 1000 --die-with-parent --new-session \
    --bind "$cache/wine-home" /home/wine --ro-bind "$node" /opt/node \
    --ro-bind "$PWD" /srv/rootguard --bind "$modules" /srv/rootguard/node_modules \
    --chdir /srv/rootguard --clearenv --setenv PATH /usr/bin --setenv HOME /home/wine \
    --setenv LANG C.UTF-8 --setenv WINEDEBUG -all --setenv WINEPATH 'Z:\opt\node' \
    --setenv XDG_RUNTIME_DIR /tmp --setenv PREBUILDS_ONLY 1 --setenv NO_COLOR 1 "$@" </dev/null
}
[ -f "$cache/wine-home/.wine/system.reg" ] || enter sh -c 'wineboot --init && wineserver --wait'

# Under Wine, Node can write to a file but not to a Unix pipe.
log=$(mktemp)
trap 'rm "$log"' EXIT
enter wine /opt/node/node.exe node_modules/vitest/vitest.mjs run "$@" >"$log" 2>&1 &
tail --lines +1 --follow --pid $! "$log"
wait $!
