// A coding agent's turn against a shadow git repository, and copies against cp.
// ROOTGUARD_BENCH_SMALL leaves out the tenfold repository, which takes 15 GB and some ten minutes.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { openRoot, openWorkspaces } from 'rootguard';
import { compare, figure, median, removeScratch, scratch } from '../measure.js';
import { GITIGNORE, longestStall, plantPart, sources, TRACKED } from '../repository.js';

const SETTINGS = ['user.name=bench', 'user.email=bench@example.com', 'gc.auto=0'];

function gitIn(cwd, gitDir) {
  const options = [
    ...SETTINGS.flatMap((each) => ['-c', each]),
    ...(gitDir ? ['--git-dir', gitDir, '--work-tree', cwd] : []),
  ];
  return (...args) => execFileSync('git', [...options, ...args], { cwd, encoding: 'utf8' }).trim();
}

function plantRepository(parts) {
  const source = scratch('disk');
  const paths = sources();
  fs.writeFileSync(join(source, '.gitignore'), `${GITIGNORE.join('\n')}\n`);
  for (let i = 0; i < parts; i++) plantPart(join(source, `part-${i}`), paths, fs.copyFileSync);
  const git = gitIn(source);
  for (const args of [
    ['init', '-q'],
    ['add', '-A'],
    ['commit', '-qm', 'first'],
    ['gc', '-q'],
  ])
    git(...args);
  const isScript = (path) =>
    path.endsWith('.js') && fs.statSync(join(source, 'part-0', path)).size < 20_000;
  return { source, scripts: paths.filter(isScript).map((path) => `part-0/${path}`) };
}

function sizeOf(dir) {
  const sizes = fs
    .readdirSync(dir, { recursive: true })
    .map((path) => fs.statSync(join(dir, path)));
  return sizes.reduce((sum, stats) => sum + (stats.isFile() ? stats.size : 0), 0);
}

async function* turns(ws, dir, { source, scripts }, size) {
  const copy = join(ws.path, 'work/repo');
  const git = gitIn(source);
  const shadow = gitIn(source, join(scratch('disk'), 'shadow'));
  shadow('init', '-q');
  let commit;
  function shadowCommit() {
    shadow('add', '-A');
    commit = shadow(
      'commit-tree',
      shadow('write-tree'),
      '-m',
      'turn',
      ...(commit ? ['-p', commit] : []),
    );
  }
  let edits = 0;
  function edit(path = scripts[(edits * 97) % scripts.length]) {
    edits++;
    for (const top of [source, copy]) fs.appendFileSync(join(top, path), `// edit ${edits}\n`);
  }
  shadowCommit();
  await ws.checkpoint();
  execFileSync('sync', ['-f', dir]);

  yield compare({
    work: `git status in the copy, ${size}`,
    target: 0.8,
    ours: () => gitIn(copy)('--no-optional-locks', 'status', '--porcelain'),
    peers: { 'the same in the source': () => git('status', '--porcelain') },
  });
  yield compare({
    work: `changes after one edit, ${size}`,
    target: 2,
    before: () => edit(scripts[0]),
    async ours() {
      if ((await ws.changes('repo')).files.length !== 1) throw new Error('a wrong list of changes');
    },
    peers: { 'git status and git diff': () => git('status', '--porcelain') + git('diff') },
  });
  yield compare({
    work: `checkpoint after one edit, ${size}`,
    target: 2,
    before: () => edit(),
    ours: () => ws.checkpoint(),
    peers: { 'a commit in a shadow repository': shadowCommit },
  });
  let saved;
  yield compare({
    work: `restore of one edit, ${size}`,
    target: 2,
    async before() {
      shadowCommit();
      saved = { commit, ref: (await ws.checkpoint()).ref };
      edit();
    },
    ours: () => ws.restore(saved.ref),
    peers: {
      'that and git reset --hard'() {
        shadowCommit();
        shadow('reset', '-q', '--hard', saved.commit);
      },
    },
  });

  const stalls = [];
  const growths = [];
  for (let i = 0; i < 5; i++) {
    const { ref } = await ws.checkpoint();
    const before = sizeOf(join(dir, 'store'));
    edit();
    const turn = [
      await longestStall(() => ws.changes('repo')),
      await longestStall(() => ws.checkpoint()),
    ];
    growths.push(sizeOf(join(dir, 'store')) - before);
    stalls.push(Math.max(...turn, await longestStall(() => ws.restore(ref))));
  }
  yield figure({
    work: `a checkpoint adds to the store, ${size}`,
    value: Math.max(...growths) / 1e3,
    unit: 'KB',
    most: 50,
  });
  yield figure({
    work: `longest stall in a turn, ${size}`,
    value: median(stalls),
    unit: 'ms',
    most: 25,
  });
}

async function* copies(ws, workspaces, manifest, size, rounds) {
  const plain = join(scratch('disk'), 'copy');
  let made;
  async function before() {
    await made?.close();
    if (made) await workspaces.remove(made.id);
    made = undefined;
    fs.rmSync(plain, { recursive: true, force: true });
    execFileSync('sync', ['-f', workspaces.dir]);
  }
  function cp() {
    execFileSync('cp', ['-a', manifest.inputs.repo.from, plain]);
    execFileSync('sync', ['-f', plain]);
  }
  for (const [name, start] of [
    ['create', () => workspaces.create(manifest)],
    ['fork', () => ws.fork()],
  ]) {
    const stalls = [];
    const ours = async () =>
      stalls.push(
        await longestStall(async () => {
          made = await start();
        }),
      );
    yield compare({
      work: `${name}, ${size}`,
      target: 1.5,
      rounds,
      before,
      ours,
      peers: { 'cp -a and a sync': cp },
    });
    yield figure({
      work: `longest stall in ${name}, ${size}`,
      value: median(stalls),
      unit: 'ms',
      most: 25,
    });
  }
  await before();
}

/** The peer is a root on the same directory and under the same rules, which has no journal. */
async function* journal() {
  const ws = await openWorkspaces({ dir: scratch('disk') }).create();
  const plain = openRoot(ws.path, {
    writable: ['work', 'outputs'],
    readOnly: ['.git'],
    deny: ['/state.json'],
  });
  for (const [name, write] of [
    ['root.write', (root) => root.write('work/a', 'text')],
    ['root.write, not synced', (root) => root.write('work/a', 'text', { durable: false })],
    ['writeFileSync', (root) => root.fs.writeFileSync('work/a', 'text')],
  ]) {
    yield compare({
      work: `${name} with the journal`,
      target: 0.9,
      turnMs: 120,
      ours: () => write(ws.root),
      peers: { 'the same without': () => write(plain) },
    });
  }
  plain.close();
  await ws.close();
}

export default async function* () {
  yield* journal();
  for (const parts of process.env.ROOTGUARD_BENCH_SMALL ? [1] : [1, 10]) {
    const size = `${(parts * TRACKED).toLocaleString('en')} files`;
    const repository = plantRepository(parts);
    const workspaces = openWorkspaces({ dir: scratch('disk') });
    const manifest = {
      inputs: { repo: { from: repository.source, editable: true, ignore: 'git' } },
    };
    const ws = await workspaces.create(manifest);
    yield* turns(ws, workspaces.dir, repository, size);
    yield* copies(ws, workspaces, manifest, size, parts === 1 ? 3 : 1);
    await ws.close();
    removeScratch();
  }
}
