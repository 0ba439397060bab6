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
    tests: [
      /^tools\/searching.* a closed directory is named/,
      /^mcp\/cases.* a file of mode 0444/,
      /^repositories\/copy.* an ignored directory that cannot be read/,
    ],
  },
  {
    why: "Node's own files skip themselves as root, or on Linux.",
    steps: /^40-/,
    tests: [
      / test-fs-(access|copyfile-respect-permissions|mkdir-recursive-eaccess)\.js /,
      / test-fs-(lchmod|long-path|readdir-buffer|readfilesync-enoent)\.js /,
      / test-fs-(realpath-on-substed-drive|write-file-invalid-path)\.js /,
    ],
  },
  {
    why: 'Only root can mount a disk or act as another user.',
    steps: /^42-/,
    tests: [
      /^archive\/skip.* on one that does not/,
      /disks?\.test\.js > /,
      / > .*(full disk|three disks|\bmounts?\b|exFAT|as root)/,
      /^files\/write.*(another user's owner|a group that it cannot keep|cannot be opened to lock)/,
    ],
  },
  {
    why: 'exFAT has no links.',
    steps: /^44-/,
    tests: [/^guard\/paths\.test\.js /, /^guard\/rules\.test\.js .*link/],
  },
];
