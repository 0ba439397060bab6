# The floor at every Landlock ABI, real work on both back ends, and the broker's races and fuzzing.
.ci/debian.sh clang-19 libclang-rt-19-dev
export ROOTGUARD_TESTS=all ROOTGUARD_BROKER_CALLS=${ROOTGUARD_BROKER_CALLS:-2000}
npx vitest run test/sandbox/{floor,races,real-work,packed}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
sources=$(find native/launcher -name '*.cc' ! -name main.cc ! -name server.cc ! -name namespaces.cc ! -name scratch.cc)
# As one unit it compiles several times as fast.
printf '#include "%s"\n' $sources test/sandbox/fuzz.cc >"$work/all.cc"
clang++-19 -std=c++20 -O1 -gline-tables-only -I. -Inative -fsanitize=fuzzer,address,undefined \
  -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS -Wl,--wrap=ioctl "$work/all.cc" -o "$work/fuzz"
# The resolver's questions to the controller find these descriptors closed to them.
(cd "$work" && ./fuzz -seed=1 -runs="${ROOTGUARD_FUZZ_RUNS:-50000}" -max_len=200 -verbosity=0 \
  -print_final_stats=1 4>/dev/null 5</dev/null)
