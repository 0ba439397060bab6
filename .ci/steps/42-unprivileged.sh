# The library's tests as an ordinary user, under a seccomp filter that answers openat2 with EPERM.
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
git ls-files -z | xargs -0 cp --parents -t "$copy"
cp -r node_modules dist "$copy"
cp --parents build/Release/rootguard{.node,-launcher} "$copy"
cc -O2 test/support/without-openat2.c -o "$copy/without-openat2"
chown -R 65534:65534 "$copy"
cd "$copy"
unprivileged() { HOME=$copy setpriv --reuid 65534 --regid 65534 --clear-groups "$@"; }
unprivileged ./without-openat2 1 node node_modules/vitest/vitest.mjs run --exclude 'test/{workspace/{commands,history,journal,stat-index},tools/workspace}*' \
  test/{archive,files,fs,guard,native,race,store,tools,tree,workspace}/ test/mcp/cases test/repositories/copy

# The launcher needs openat2, so the tests of commands run without the filter.
unprivileged node dist/cli/main.js doctor
unprivileged node node_modules/vitest/vitest.mjs run test/{sandbox,shell}/ \
  test/workspace/{commands,history.test,journal,stat-index} \
  test/tools/workspace test/cli/run.test.js
