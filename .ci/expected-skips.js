// The tests that CI may skip. Any other skip fails the run, so that a missing program or a broken
// probe cannot switch tests off unnoticed. A test's name is its file beneath test/, " > " and its title.
export const EXPECTED_SKIPS = [
  {
    why: 'They need Windows.',
    steps: /./,
    tests: [/^platforms\/windows\.test\.js > on Windows /],
  },
  {
    why: 'Permissions do not bind root, so they run only as the ordinary user.',
    steps: /^(?!42-)/,
    tests: [/^tools\/searching.* a closed directory is named/, /^mcp\/cases.* a file of mode 0444/],
  },
  {
    why: 'exFAT has no links.',
    steps: /^44-/,
    tests: [/^guard\/(rules|paths)\.test\.js .*link/],
  },
];
