.ci/debian.sh clang-format-19 clang-tidy-19
npm run lint
