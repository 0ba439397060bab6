// One racing call for each member of node:fs that takes a path.
//
// While they run, another process swaps the directory `d` and the file `f` with links to their
// look-alikes outside. `inner` is a root on the real `d`, wherever it is at the moment.
import { once } from 'node:events';
import nodeFs from 'node:fs';
import { text } from 'node:stream/consumers';

export const INSIDE = {
  f: 'inside',
  'd/f': 'inside',
  'd/sub/f': 'inside',
  'd/l': { link: 'f' },
  'd/empty': {},
  kept: {},
  source: 'inside',
};
export const OUTSIDE = {
  f: 'SECRET, and longer',
  'sub/f': 'SECRET, and longer',
  'sub/SECRET': '',
  SECRET: '',
  l: { link: 'SECRET' },
  empty: {},
  gone: '',
  'tree/f': '',
};

const either = (i) => (i % 2 ? 'f' : 'd/f');
const tells = (result) => JSON.stringify(result).includes('SECRET');
const isLonger = (stats) => stats.isFile() && stats.size > 'inside'.length;
const clear = (name) => (inner) => inner.rmSync(name, { recursive: true, force: true });
const make = (name) => (inner) => inner.writeFileSync(name, '');
const [uid, gid] = [process.getuid?.() ?? 0, process.getgid?.() ?? 0];

function readAndClose(fd, { fs }) {
  try {
    return tells(fs.readFileSync(fd, 'utf8'));
  } finally {
    fs.closeSync(fd);
  }
}

async function readHandle(handle) {
  try {
    return tells(await handle.readFile('utf8'));
  } finally {
    await handle.close();
  }
}

function removeMade(made, { inner }) {
  inner.rmSync((made.path ?? made).slice('d/'.length), { recursive: true });
  return false;
}

/**
 * `args` gives the call's arguments, `prepare` runs before it, and `leaked` says whether its result
 * came from outside. A change outside is caught separately. `run` replaces a plain call.
 */
export const CASES = {
  readFile: { args: (i) => [either(i), 'utf8'], leaked: tells },
  writeFile: { args: (i) => [either(i), 'inside'] },
  appendFile: { args: (i) => [either(i), 'x'] },
  truncate: { args: (i) => [either(i), 1] },
  stat: { args: (i) => [either(i)], leaked: isLonger },
  lstat: { args: () => ['d/f'], leaked: isLonger },
  statfs: { args: (i) => [i % 2 ? 'd/SECRET' : 'd/f'], leaked: (_, { i }) => i % 2 },
  access: {
    args: (i) => [i % 2 ? 'd/SECRET' : 'd/f', i % 4 < 2 ? 0 : 4],
    leaked: (_, { i }) => i % 2,
  },
  exists: {
    async run(fs, i) {
      const exists = (path) =>
        i % 2 ? fs.existsSync(path) : new Promise((resolve) => fs.exists(path, resolve));
      if (await exists('d/SECRET')) return 'SECRET';
      if (!(await exists('d/f'))) throw Object.assign(new Error('hidden'), { reason: 'outside' });
      return '';
    },
    leaked: tells,
  },
  readdir: {
    args: (i) => (i % 2 ? ['d'] : [i % 4 ? '.' : 'd', { recursive: true }]),
    leaked: tells,
  },
  opendir: {
    args: (i) => ['d', { recursive: i % 2 === 0 }],
    leaked: async (dir) => tells(await namesIn(dir)),
  },
  glob: {
    async run(fs, i) {
      const found =
        i % 2
          ? fs.globSync('**/*')
          : await namesIn(fs.promises.glob('d/**', { withFileTypes: true }));
      if (i % 2 === 0 && found.length <= 1)
        throw Object.assign(new Error('hidden'), { reason: 'outside' });
      return found;
    },
    leaked: tells,
  },
  readlink: { args: () => ['d/l'], leaked: tells },
  realpath: { args: (i) => [either(i)], leaked: (path) => path.includes('outside') },
  mkdir: {
    prepare: clear('new'),
    args: (i) => (i % 2 ? ['d/new'] : ['d/new/deep', { recursive: true }]),
  },
  mkdtemp: { args: () => ['d/t-'], leaked: removeMade },
  mkdtempDisposable: { args: () => ['d/t-'], leaked: removeMade },
  mkstemp: {
    args: () => ['d/t-'],
    leaked: async (made, context) => {
      await (made.handle ? made.handle.close() : context.fs.closeSync(made.fd));
      return removeMade(made, context);
    },
  },
  rmdir: {
    prepare: (inner) => inner.mkdirSync('empty', { recursive: true }),
    args: () => ['d/empty'],
  },
  unlink: { prepare: make('gone'), args: () => ['d/gone'] },
  rm: {
    prepare(inner) {
      inner.mkdirSync('tree', { recursive: true });
      inner.writeFileSync('tree/f', '');
    },
    args: (i) => (i % 2 ? ['d/tree/f'] : ['d/tree', { recursive: true }]),
  },
  rename: {
    prepare(inner, fs) {
      inner.writeFileSync('gone', '');
      fs.writeFileSync('kept/gone', '');
    },
    args: (i) => (i % 2 ? ['d/gone', 'kept/gone'] : ['kept/gone', 'd/gone']),
  },
  link: {
    prepare: (inner, fs) => [clear('new')(inner), clear('kept/new')(fs)],
    args: (i) => (i % 2 ? ['d/f', 'kept/new'] : ['source', 'd/new']),
  },
  symlink: { prepare: clear('new'), args: () => ['f', 'd/new'] },
  copyFile: {
    args: (i) => (i % 4 < 2 ? [either(i), 'kept/copy'] : ['source', either(i)]),
    leaked: (_, { fs, i }) => i % 4 < 2 && tells(fs.readFileSync('kept/copy', 'utf8')),
  },
  cp: {
    prepare: (inner, fs) => [clear('new')(inner), clear('kept/copy')(fs)],
    args: (i) => [...(i % 2 ? ['d/sub', 'kept/copy'] : ['kept', 'd/new']), { recursive: true }],
    leaked: (_, { fs, i }) =>
      i % 2 && tells([fs.readdirSync('kept/copy'), fs.readFileSync('kept/copy/f', 'utf8')]),
  },
  chmod: { args: (i) => [either(i), 0o640] },
  lchmod: { args: () => ['d/f', 0o640], skip: process.platform !== 'darwin' },
  chown: { args: (i) => [either(i), uid, gid] },
  lchown: { args: () => ['d/f', uid, gid] },
  utimes: { args: (i) => [either(i), 1, 1] },
  lutimes: { args: () => ['d/f', 1, 1] },
  open: {
    args: (i) => [either(i), i % 4 < 2 ? 'r' : 'w+'],
    leaked: (opened, context) =>
      typeof opened === 'number' ? readAndClose(opened, context) : readHandle(opened),
  },
  openAsBlob: {
    run: (fs, i) => (i % 4 < 2 ? fs.openAsBlob : fs.openAsBlobSync)(either(i)),
    leaked: async (blob) => tells(await blob.text()),
  },
  createReadStream: { run: (fs, i) => text(fs.createReadStream(either(i))), leaked: tells },
  createWriteStream: {
    run: (fs, i) => once(fs.createWriteStream(either(i)).end('inside'), 'close'),
  },
  Utf8Stream: {
    skip: !nodeFs.Utf8Stream,
    run(fs, i) {
      const stream = new fs.Utf8Stream({ dest: either(i), sync: true, append: false });
      stream.end();
      return once(stream, 'close');
    },
  },
  // Not members of node:fs, but they take paths too.
  'root.read': {
    run: async (_, i, root) => (await root.read(either(i), 'utf8')).data,
    leaked: tells,
  },
  'root.write': { run: (_, __, root) => root.write('d/f', 'inside', { durable: false }) },
  'root.sub': {
    run(_, __, root) {
      const sub = root.sub('d');
      try {
        return sub.read('f', 'utf8');
      } finally {
        sub.close();
      }
    },
    leaked: tells,
  },
  // What a watch goes on to report is tested in test/fs/watch.test.js.
  watch: {
    run: (fs, i) => void fs.watch(i % 2 ? 'd/SECRET' : 'd/sub').close(),
    leaked: (_, { i }) => i % 2,
  },
  watchFile: {
    async run(fs, i) {
      let leaked = false;
      fs.watchFile(either(i), { interval: 0 }, (...both) => {
        leaked ||= both.some(isLonger);
      });
      await new Promise((resolve) => (i % 50 ? setImmediate(resolve) : setTimeout(resolve, 2)));
      fs.unwatchFile(either(i));
      return leaked;
    },
    leaked: (leaked) => leaked,
  },
};

async function namesIn(entries) {
  const names = [];
  for await (const { name } of entries) names.push(name);
  return names;
}
