// The files of Node's own suite that cannot pass on root.fs, each with its reason and with the
// output that shows it failing for that reason.
const outside = (path) => ({
  reason: `refusal: it opens ${path}, which is outside the root`,
  shows: /EACCES/,
});
const spies = (what, shows) => ({ reason: `it spies on Node's internals: ${what}`, shows });
const changesDirectory = (shows) => ({
  reason: 'it calls process.chdir, and relative paths start at the root',
  shows,
});

export const KNOWN_DIFFERENCES = {
  'test-fs-filehandle-use-after-close.js': outside('the node executable'),
  'test-fs-open.js': outside('a missing absolute path'),
  'test-fs-promises-file-handle-readFile.js': outside('/proc'),
  'test-fs-promises-readfile.js': outside('/proc'),
  'test-fs-read-file-sync-hostname.js': outside('/proc'),
  'test-fs-readfile-eof.js': outside('/dev/stdin'),
  'test-fs-readfile-pipe-large.js': outside('/dev/stdin'),
  'test-fs-readfile-pipe.js': outside('/dev/stdin'),
  'test-fs-readfilesync-pipe-large.js': outside('/dev/stdin'),
  'test-fs-stream-construct-compat-error-read.js': outside('a missing absolute path'),
  'test-fs-read-stream.js': { reason: 'refusal: it opens a FIFO', shows: /special_file/ },
  'test-fs-stat.js': {
    reason: 'refusal: it uses descriptor 0, which this root did not open',
    shows: /EBADF/,
  },
  'test-fs-mkdir.js': changesDirectory(/Missing expected exception/),
  'test-fs-realpath.js': changesDirectory(/ENOENT/),
  'test-fs-whatwg-url.js': changesDirectory(/ENOENT/),
  'test-fs-append-file-flush.js': spies('that flush calls fs.fsync', /not ok \d - performs flush/),
  'test-fs-write-file-flush.js': spies('that flush calls fs.fsync', /not ok \d - performs flush/),
  'test-fs-promises-file-handle-aggregate-errors.js': spies(
    'the FileHandle class',
    /Missing expected rejection/,
  ),
  'test-fs-promises-file-handle-close-errors.js': spies(
    'the FileHandle class',
    /Missing expected rejection/,
  ),
  'test-fs-promises-file-handle-op-errors.js': spies(
    'the FileHandle class',
    /Missing expected rejection/,
  ),
  'test-fs-promises.js': spies(
    'an internal assertion of FileHandle, at its very end',
    /Receiver must be an instance/,
  ),
  'test-fs-readdir-types.js': spies('the readdir binding', /Mismatched/),
  'test-fs-rmdir-recursive.js': spies('that rm calls fs.rmdirSync', /reading 'recursive'/),
  'test-fs-sync-fd-leak.js': spies('that readFileSync calls fs.openSync', /0 !== 1/),
  'test-fs-promises-file-handle-read-worker.js': {
    reason: 'refusal: it sends a FileHandle to a worker, where its rights would be lost',
    shows: /ERR_INVALID_TRANSFER_OBJECT/,
  },
};
