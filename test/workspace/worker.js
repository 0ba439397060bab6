// The other process of the tests: node worker.js JOB SETTINGS
import { once } from 'node:events';
import fs from 'node:fs';
import { openWorkspaces } from 'rootguard';
import { storeFrom } from '../store/describe.js';

const { dir, store, ...settings } = JSON.parse(process.argv[3]);
const workspaces = openWorkspaces({ dir, store: await storeFrom(store) });
const say = (message) => new Promise((resolve) => process.send(message, resolve));
const outcome = (promise) =>
  promise.then(
    () => 'done',
    (error) => error.code,
  );

const jobs = {
  /** Starts runs and stays alive. When told to, it tries to store the first one's work. */
  async own({ manifests, checkpoint }) {
    const all = [];
    for (const manifest of manifests) {
      const ws = await workspaces.create(manifest);
      await ws.root.write('outputs/report.md', 'first owner');
      if (checkpoint) await ws.checkpoint();
      all.push(ws);
    }
    const [ws] = all;
    if (manifests[0].inputs?.repo) await ws.root.write('work/repo/a.txt', 'first owner');
    await ws.root.write('work/late.txt', 'after the checkpoint');
    await say('ready');
    await once(process, 'message');
    await say({
      deliver: await outcome(ws.deliver()),
      checkpoint: await outcome(ws.checkpoint()),
      apply: await outcome(ws.apply('repo')),
      write: await outcome(ws.root.write('work/x', '')),
      aborted: ws.signal.aborted,
      close: await outcome(ws.close()),
    });
  },

  /** Applies a run's changes, and is killed as soon as the file `once` has been replaced. */
  async dieApplying({ id, once }) {
    const { ino } = fs.statSync(once);
    const watch = () =>
      fs.statSync(once).ino === ino ? setImmediate(watch) : process.kill(process.pid, 'SIGKILL');
    watch();
    await workspaces.apply(id, 'repo');
  },

  /** Reaps as if a year had passed, until it is killed. */
  async reap() {
    await say('ready');
    for (;;) {
      const reaped = await workspaces.reap({ now: new Date(Date.now() + 365 * 86_400_000) });
      await say(reaped);
    }
  },

  /** A run's whole life. It says what it starts, and what it has been promised. */
  async live({ manifest, report }) {
    await workspaces.list();
    await say({ phase: 'create' });
    const ws = await workspaces.create(manifest);
    await say({ phase: 'work', created: true });
    await ws.root.write('work/repo/a.txt', 'changed');
    await ws.repin('order', { data: 'thirteen', version: '13' });
    await ws.root.write('outputs/a.md', report);
    await ws.root.write('outputs/deep/b.md', report);
    await ws.saveProgress({ step: 1 });
    await say({ phase: 'checkpoint', saved: true });
    await say({ checkpoint: (await ws.checkpoint()).ref });
    await ws.root.write('work/notes', 'more');
    await ws.checkpoint();
    await say({ phase: 'deliver' });
    await ws.apply('repo');
    const { artifacts } = await ws.deliver();
    await say({ phase: 'close', refs: artifacts.map(({ ref }) => ref) });
    await ws.close();
    await say({ phase: 'reap' });
    const other = await workspaces.create({ id: 'other', retain: '30d' });
    await other.root.write('work/draft', report);
    await say({ drafted: true });
    await other.close();
    await workspaces.reap({ now: new Date(Date.now() + 2 * 86_400_000) });
    const brief = await workspaces.create({ id: 'brief', keep: 0, retain: 0 });
    await brief.close();
    await workspaces.reap();
    await say({ phase: 'end' });
  },
};

await jobs[process.argv[2]](settings);
process.disconnect();
