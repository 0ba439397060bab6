// The other process of the tests: node worker.js JOB SETTINGS
import { once } from 'node:events';
import fs from 'node:fs';

import { join } from 'node:path';

import { openWorkspaces } from 'rootguard';
import { CALLS } from '../repositories/calls.js';
import { storeFrom } from '../store/describe.js';
import { filesOfState } from './numbered.js';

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

  /** Makes one call on a run with only `room` descriptors to spare, unless it is killed first. */
  async call({ id, call, room }) {
    await workspaces.list().catch(() => {});
    const held = [];
    try {
      while (room !== undefined) held.push(fs.openSync(dir));
    } catch {
      for (const fd of held.splice(held.length - room)) fs.closeSync(fd);
    }
    await say('ready');
    await outcome(CALLS[call](workspaces, id));
  },

  /** Reaps as if a year had passed, until it is killed. */
  async reap() {
    await say('ready');
    for (;;) {
      const reaped = await workspaces.reap({ now: new Date(Date.now() + 365 * 86_400_000) });
      await say(reaped);
    }
  },

  /** Goes through numbered states. It says what it starts, and what it has been promised. */
  async travel({ manifest }) {
    const ws = await workspaces.create(manifest);
    async function enter(state) {
      fs.rmSync(join(ws.path, 'work/state'), { recursive: true, force: true });
      for (const [path, data] of Object.entries(filesOfState(state)))
        await ws.root.write(`work/state/${path}`, data, { durable: false });
      await ws.saveProgress(state);
    }
    await enter(0);
    const first = await ws.checkpoint({ label: '0' });
    await ws.repin('order', { data: 'thirteen' });
    await enter(1);
    await say({ phase: 'checkpoint', refs: { 0: first.ref } });
    const second = await ws.checkpoint({ label: '1' });
    await say({ phase: 'fork', refs: { 0: first.ref, 1: second.ref } });
    await ws.fork({ id: 'fork', from: first.ref });
    await say({ phase: 'restore', forked: true });
    await ws.restore(first.ref);
    await say({ phase: 'end' });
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
