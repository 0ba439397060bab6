.ci/debian.sh clang-format-19 clang-tidy-19 g++-mingw-w64-x86-64-posix
npm run lint
