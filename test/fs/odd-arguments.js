// The calls and values of odd-arguments.ci.test.js.
import { isDeepStrictEqual } from 'node:util';
import { hasChangeFrom } from '../../src/fs/node-version.ts';

// Before that, a wrong bufferSize is thrown from the event loop, where nothing can catch it.
const CHECKS_BUFFER_SIZE = hasChangeFrom({ 26: 15 });

export const TREE = {
  file: 'abcdef',
  'dir/inner': 'i',
  'dir/sub': {},
  empty: {},
  link: { link: 'file' },
};

const ODD = [undefined, null, true, 0, 2, -1, 1.5, Number.NaN, 2n, '', '2', 'utf8', {}, []];
const ODD_PATHS = [undefined, null, true, 1.5, '', 'a\0b', {}, [], new URL('data:,')];
// None of these is a descriptor of this process.
const ODD_FDS = [undefined, null, -1, 1.5, '2', 2 ** 31, 2 ** 31 - 2, {}];
const OTHER_PATHS = ['missing', 'file/x', 'file', 'dir', 'link'];

class Path {
  constructor(name) {
    this.name = name;
  }
}
const path = (name) => new Path(name);
const FD = Symbol('fd');
const [file, dir, fresh] = ['file', 'dir', 'new'].map(path);
const bytes = () => Buffer.from('wxyz');
const [uid, gid] = [process.getuid?.(), process.getgid?.()];
const signal = undefined;
const writing = { encoding: 'utf8', mode: 0o644, flag: 'w', flush: false, signal };
const range = { offset: 1, length: 2, position: 1 };
const listener = () => () => {};
const streaming = { start: 1, highWaterMark: 2, encoding: 'utf8', autoClose: true, signal };
const watching = { persistent: false, recursive: false, encoding: 'utf8', signal };
const copying = {
  recursive: true,
  force: true,
  errorOnExist: false,
  dereference: false,
  preserveTimestamps: false,
  verbatimSymlinks: false,
  mode: 0,
  filter: undefined,
};

/** A call that works, for each member. A function stands for a value that must be new each time. */
export const MEMBER_CALLS = {
  access: [file, 4],
  appendFile: [file, 'x', { ...writing, flag: 'a' }],
  chmod: [file, 0o600],
  chown: [file, uid, gid],
  close: [FD],
  copyFile: [file, fresh, 0],
  cp: [dir, fresh, copying],
  'cp over a directory': [
    dir,
    path('empty'),
    { recursive: true, force: false, errorOnExist: true },
  ],
  'cp of a file': [file, path('dir/inner'), { force: false, errorOnExist: true }],
  createReadStream: [file, { ...streaming, end: 3, flags: 'r' }],
  createWriteStream: [fresh, { ...streaming, flags: 'w', mode: 0o640, flush: false }],
  exists: [file],
  fchmod: [FD, 0o600],
  fchown: [FD, uid, gid],
  fdatasync: [FD],
  fstat: [FD, { bigint: false, signal }],
  fsync: [FD],
  ftruncate: [FD, 2],
  futimes: [FD, 1, 1],
  glob: ['*', { cwd: dir, exclude: ['sub/**'], withFileTypes: false }],
  lchown: [path('link'), uid, gid],
  link: [file, fresh],
  lstat: [file, { bigint: false, throwIfNoEntry: false, signal }],
  lutimes: [path('link'), 1, 1],
  mkdir: [fresh, { recursive: false, mode: 0o750 }],
  mkdtemp: [path('tmp-'), { encoding: 'utf8' }],
  mkdtempDisposable: [path('tmp-'), { encoding: 'utf8' }],
  open: [fresh, 'w', 0o640],
  openAsBlob: [file, { type: 'text/plain' }],
  opendir: [
    dir,
    { encoding: 'utf8', ...(CHECKS_BUFFER_SIZE && { bufferSize: 4 }), recursive: false },
  ],
  read: [FD, bytes, 1, 2, 1],
  'read with options': [FD, bytes, range],
  readdir: [dir, { encoding: 'utf8', withFileTypes: false, recursive: false, signal }],
  readFile: [file, { encoding: 'utf8', flag: 'r', signal }],
  readlink: [path('link'), { encoding: 'utf8' }],
  readv: [FD, () => [bytes()], 1],
  realpath: [file, { encoding: 'utf8' }],
  rename: [file, fresh],
  rm: [dir, { recursive: true, force: false, maxRetries: 0, retryDelay: 0 }],
  'rm by force': [file, { force: true }],
  rmdir: [path('empty'), { maxRetries: 0, retryDelay: 0 }],
  stat: [file, { bigint: false, throwIfNoEntry: false, signal }],
  statfs: [file, { bigint: false }],
  symlink: [file, fresh, 'file'],
  truncate: [file, 2],
  unlink: [file],
  unwatchFile: [file, listener],
  utimes: [file, 1, 1],
  watch: [file, watching],
  watchFile: [file, { persistent: false, interval: 1000, bigint: false }, listener],
  write: [FD, bytes, 1, 2, 1],
  'write of text': [FD, 'xy', 1, 'utf8'],
  writeFile: [fresh, 'x', writing],
  writev: [FD, () => [bytes()], 1],
};

export const HANDLE_CALLS = {
  appendFile: ['x', { encoding: 'utf8', signal }],
  chmod: [0o600],
  chown: [uid, gid],
  // After a wrong option, Node's own handle can no longer be closed.
  createReadStream: [{}],
  createWriteStream: [{}],
  read: [bytes, 1, 2, 1],
  'read with options': [bytes, range],
  'read with only options': [{ buffer: bytes, ...range }],
  readFile: [{ encoding: 'utf8', signal }],
  readLines: [{}],
  readv: [() => [bytes()], 1],
  stat: [{ bigint: false, signal }],
  truncate: [2],
  utimes: [1, 1],
  write: [bytes, 1, 2, 1],
  'write with options': [bytes, range],
  'write of text': ['xy', 1, 'utf8'],
  writeFile: ['x', { encoding: 'utf8', signal }],
  writev: [() => [bytes()], 1],
};

const isOptions = (value) => value?.constructor === Object;

function oddValuesFor(usual, key) {
  if (usual === FD) return ODD_FDS;
  if (usual instanceof Path) return [...ODD_PATHS, ...OTHER_PATHS.map(path)];
  return key === 'signal' ? [...ODD, AbortSignal.abort()] : ODD;
}

function fill(value, context) {
  if (value === FD) return context.fd;
  if (value instanceof Path) return context.at(value.name);
  if (typeof value === 'function') return value();
  if (!isOptions(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, field]) => [key, fill(field, context)]),
  );
}

/** The call as it is, and with each argument and each option replaced by each odd value. */
export function* variantsOf(call) {
  const variant = (place, value, args) => ({
    place,
    value,
    argsFor: (context) => args.map((arg) => fill(arg, context)),
  });
  yield variant('nothing', undefined, call);
  for (const [i, usual] of call.entries()) {
    for (const value of oddValuesFor(usual)) yield variant(`${i}`, value, call.with(i, value));
    for (const key of isOptions(usual) ? Object.keys(usual) : []) {
      for (const value of oddValuesFor(usual[key], key))
        yield variant(key, value, call.with(i, { ...usual, [key]: value }));
    }
  }
}

/** Whether a difference is one of those in docs/roots.md. */
export function isKnownDifference({ name, form, place, value, ours, theirs }) {
  // Node stumbles over a value that it has not checked.
  if (/^failed with (?:TypeError|ERR_INTERNAL_ASSERTION|0)$/.test(theirs.result)) return true;
  // These bits hold O_PATH and O_TMPFILE.
  if (value === -1 && (/^flags?$/.test(place) || (name === 'open' && place === '1'))) return true;
  const bothFail = [ours, theirs].every(({ result }) => `${result}`.startsWith('failed'));
  // cpSync checks its paths in C++, with other codes than cp gives.
  if (name === 'cp' && form === 'sync' && place === '1')
    return bothFail && ours.tree === theirs.tree;
  // Values that one side lets through by accident, and the other refuses.
  const accidents = [
    ['glob', 'cwd', 'a\0b'],
    ['mkdtemp', '0', ''],
    ['mkdtempDisposable', '0', ''],
    ['truncate', '0', 1.5],
    ['read', 'offset', {}],
    ['read', 'offset', []],
  ];
  return accidents.some((accident) => isDeepStrictEqual(accident, [name, place, value]));
}

/** Whether Node's own call may never settle, or end the process on an assertion in its C++. */
export function mayStopNode({ name, form, place, value }) {
  if (name === 'createReadStream' && place === 'highWaterMark') return value === 0;
  const isLength = name === 'read' && form === 'handle' && ['2', 'length'].includes(place);
  return isLength && !Number.isInteger(value ?? 0);
}
