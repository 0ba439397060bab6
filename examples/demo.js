// One guarded run from start to end, and then an edit to a git repository that ends on a branch.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { styleText } from 'node:util';
import { openWorkspaces } from 'rootguard';

const paint = (style, text) => (process.stdout.hasColors?.() ? styleText(style, text) : text);
const heading = (text) => console.log(`\n${paint('bold', text)}`);
const line = (mark, what, note) =>
  console.log(`  ${mark} ${what.padEnd(42)} ${paint('dim', note)}`);
const done = (what, note) => line(paint('green', '✓'), what, note);

async function refused(what, attempt) {
  const error = await attempt().then(
    () => undefined,
    (error) => error,
  );
  if (!error) throw new Error(`"${what}" should have been refused`);
  line(paint('red', '✗'), what, `refused: ${error.reason ?? error.code}`);
}

/** Stands in for a model. All that it gets is the root. */
async function agent(root) {
  const { readFile, readdir, writeFile } = root.fs.promises;
  const order = JSON.parse(await readFile('inputs/order.json', 'utf8'));
  const files = await readdir('inputs/library', { recursive: true });
  done('read the order and list the library', `${files.length} entries`);

  await refused('change the order', () => writeFile('inputs/order.json', '{}'));
  await refused('read state.json', () => readFile('state.json'));
  await refused('follow a planted link out', () => readFile('work/shared/notes.txt'));

  const total = order.items.reduce((sum, item) => sum + item.count * item.price, 0);
  const draft = await root.write('outputs/report.json', JSON.stringify({ order: order.id }));
  const basedOnDraft = { ifVersion: draft.version };
  await root.write('outputs/report.json', JSON.stringify({ order: order.id, total }), basedOnDraft);
  done('write outputs/report.json', `total ${total}`);
  await refused('overwrite a newer version', () =>
    root.write('outputs/report.json', '{}', basedOnDraft),
  );
}

/** A repository of the picomatch package is edited by the agent and by a person at once. */
async function editRepository(workspaces, library, from) {
  const identity = [
    '-c',
    'user.name=demo',
    '-c',
    'user.email=demo@example.com',
    '-c',
    'commit.gpgsign=false',
  ];
  const git = (...args) =>
    execFileSync('git', [...identity, ...args], { cwd: from, encoding: 'utf8' });
  fs.cpSync(library, from, { recursive: true });
  git('init', '--quiet');
  git('add', '.');
  git('commit', '--quiet', '--message', 'Import picomatch');

  heading('Edit a repository');
  const ws = await workspaces.create({ inputs: { repo: { from, editable: true, ignore: 'git' } } });
  await ws.root.edit('work/repo/index.js', [{ oldText: "'use strict';\n\n", newText: '' }]);
  await ws.root.write('work/repo/.envrc', 'export DEBUG=1\n');
  await refused('plant a hook', () => ws.root.write('work/repo/.git/hooks/pre-commit', 'true'));
  for (const { status, path, sensitive } of (await ws.changes('repo')).files)
    done(`review ${path}`, sensitive ? `${status}, runs by itself` : status);

  fs.appendFileSync(join(from, 'index.js'), '// A note from a person.\n');
  git('commit', '--quiet', '--all', '--message', 'Add a note');
  await refused("apply over a person's edit", () => ws.apply('repo'));
  done("merge the person's edit", `${(await ws.merge('repo')).conflicts.length} conflicts`);
  const { digest } = await ws.changes('repo');
  const options = { branch: 'agent/tidy', message: 'Drop a directive', ifDigest: digest };
  const { branch, skipped } = await ws.commit('repo', options);
  done(`commit to ${branch}`, `without ${skipped.join(', ')}`);
  await ws.close();
  console.log(`\n${git('log', '--format=  %h %s', branch)}`);
}

const scratch = fs.mkdtempSync(join(tmpdir(), 'rootguard-demo-'));
try {
  const workspaces = openWorkspaces({ dir: join(scratch, 'agent') });
  const order = {
    id: 'A1042',
    items: [
      { count: 3, price: 40 },
      { count: 1, price: 25 },
    ],
  };
  const library = dirname(createRequire(import.meta.url).resolve('picomatch/package.json'));

  heading('Pin');
  const ws = await workspaces.create({
    id: 'run-001',
    inputs: {
      'order.json': { data: JSON.stringify(order), version: '12', freshness: 'latest' },
      library: { from: library },
    },
    outputs: { 'report.json': { type: 'application/json' } },
  });
  const { size, sha256 } = ws.manifest.inputs.library;
  done('order A1042', 'version 12');
  done('the picomatch package', `${Math.round(size / 1024)} KB, sha256 ${sha256.slice(0, 12)}`);

  // Something other than the agent, such as an unpacked upload, leaves a link to a secret.
  fs.mkdirSync(join(scratch, 'private'));
  fs.writeFileSync(join(scratch, 'private/notes.txt'), 'secret');
  fs.symlinkSync(join(scratch, 'private'), join(ws.path, 'work/shared'), 'junction');

  heading('Work');
  await agent(ws.root);

  heading('Deliver');
  const { artifacts, inputs } = await ws.deliver({
    verify: async ([report]) => JSON.parse(await report.read('utf8')).total === 145,
    currentVersions: { 'order.json': '12' },
  });
  done('verify and store report.json', `made from order version ${inputs['order.json'].version}`);
  await ws.close();
  if (fs.existsSync(ws.path)) throw new Error('the workspace should have been removed');
  done('remove the workspace', 'the delivery outlives it');

  heading('Read back');
  console.log(`  ${paint('cyan', artifacts[0].ref)}\n  ${await workspaces.read(artifacts[0].ref)}`);

  await editRepository(workspaces, library, join(scratch, 'picomatch'));
} finally {
  fs.rmSync(scratch, { recursive: true, force: true });
}
