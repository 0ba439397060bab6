// Random trees full of links, and random sequences of calls on them.
import fc from 'fast-check';

export const NAMES = ['a', 'b', 'c', 'd'];

const path = (names, most = 3) =>
  fc
    .array(fc.constantFrom(...names), { minLength: 1, maxLength: most })
    .map((parts) => parts.join('/'));

/** Mostly plain, and sometimes with dots or a trailing slash. */
export function paths(names) {
  const odd = fc
    .tuple(path([...names, ...names, '.', '..'], 4), fc.constantFrom('', '', '/'))
    .map((parts) => parts.join(''));
  return fc.oneof(
    { weight: 3, arbitrary: path(names, 2) },
    { weight: 1, arbitrary: path(names) },
    { weight: 2, arbitrary: odd },
  );
}

/** [path, what] pairs for `plant`, of which those that clash are dropped. */
export function trees(names, targets = paths(names)) {
  const what = fc.oneof(
    fc.constantFrom('one', 'three'),
    fc.constant({}),
    targets.map((link) => ({ link })),
  );
  return fc.array(fc.tuple(path(names), what), { minLength: 6, maxLength: 16 }).map((entries) => {
    const tree = {};
    for (const [name, value] of entries) {
      const clashes = Object.entries(tree).some(
        ([other, was]) =>
          `${other}/`.startsWith(`${name}/`) ||
          (name.startsWith(`${other}/`) && (typeof was === 'string' || was.link)),
      );
      if (!clashes) tree[name] = value;
    }
    return tree;
  });
}

const stats = (found) => ({
  mode: found.mode,
  size: found.isFile() ? found.size : 0,
  nlink: found.isFile() ? found.nlink : 0,
});
const nothing = () => undefined;

/** name → [how many paths it takes, its other arguments, what of its result is compared] */
export const CALLS = {
  readFile: [1, ['utf8']],
  writeFile: [1, ['written']],
  'writeFile wx': [1, ['new', { flag: 'wx' }]],
  'writeFile r+': [1, ['x', { flag: 'r+' }]],
  appendFile: [1, ['+']],
  truncate: [1, [2]],
  stat: [1, [], stats],
  lstat: [1, [], stats],
  access: [1, []],
  readdir: [1, []],
  readlink: [1, []],
  realpath: [1, []],
  mkdir: [1, []],
  'mkdir -p': [1, [{ recursive: true }], (first) => first !== undefined],
  rmdir: [1, []],
  unlink: [1, []],
  rm: [1, [{ force: true }]],
  'rm -r': [1, [{ recursive: true }]],
  rename: [2, []],
  link: [2, []],
  symlink: [2, []],
  copyFile: [2, []],
  'copyFile excl': [2, [1]],
  chmod: [1, [0o750]],
  utimes: [1, [5, 5]],
  lutimes: [1, [5, 5]],
  statfs: [1, [], nothing],
};

export function sequences(calls, somePath) {
  const step = fc.record({
    call: fc.constantFrom(...Object.keys(calls)),
    first: somePath,
    second: somePath,
    sync: fc.boolean(),
  });
  return fc.array(step, { minLength: 10, maxLength: 30 });
}

/** Runs one step, and gives `{ value }` or `{ code, reason }`. `place` spells each path for `fs`. */
export async function perform(fs, calls, { call, first, second, sync }, place = (same) => same) {
  const [count, rest, view = (same) => same] = calls[call];
  const [name] = call.split(' ');
  const args = [
    name === 'symlink' ? first : place(first),
    ...(count === 2 ? [place(second)] : []),
    ...rest,
  ];
  const run = sync ? (fs[`${name}Sync`].native ?? fs[`${name}Sync`]) : fs.promises[name];
  try {
    return { value: view(await run(...args)) };
  } catch (error) {
    if (!error.code) throw error;
    return { code: error.code, ...(error.reason && { reason: error.reason }) };
  }
}
