// Leases and epochs. Each `dir` is a machine, and `describeStore(lease)` gives their empty store.
import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { everythingIn, storeFrom } from '../store/describe.js';
import { isWindows } from '../support/platform.js';
import { failureOf, plant, scratch } from '../support/scratch.js';
import { coded, inDays, leftIn, setUp, startWorker, until } from './set-up.js';

const REPORT = { id: 'run', outputs: { 'report.md': {} } };

export function severalMachines(describeStore) {
  async function twoMachines(lease) {
    const description = describeStore(lease);
    const store = await storeFrom(description);
    const [here, there] = [setUp({ store }), setUp({ store })];
    const ownHere = async (manifest, checkpoint = true) => {
      const owner = startWorker('own', {
        dir: here.dir,
        store: description,
        manifests: [manifest],
        checkpoint,
      });
      await owner.next();
      return owner;
    };
    const lapsed = () =>
      until(async () => (await there.workspaces.get('run')).status === 'crashed');
    return { store, here, there, ownHere, lapsed };
  }

  test('a healthy owner cannot be resumed, reaped or removed from elsewhere', async () => {
    const { here, there } = await twoMachines('3s');
    const ws = await here.create(
      { ...REPORT, keep: 0, retain: '1d' },
      { 'outputs/report.md': 'ok' },
    );
    await ws.checkpoint();
    // Each reap waits to see a renewal, so together they outlast the first lease.
    for (let i = 0; i < 5; i++) {
      expect(await there.workspaces.reap(inDays(400))).toMatchObject([
        { id: 'run', action: 'kept' },
      ]);
      expect(await failureOf(() => there.resume('run'))).toMatchObject(coded('workspace_busy'));
    }
    expect(await failureOf(() => there.workspaces.remove('run'))).toMatchObject(
      coded('workspace_busy'),
    );
    expect(await failureOf(() => there.create(REPORT))).toMatchObject(coded('workspace_exists'));
    expect(await there.workspaces.get('run')).toMatchObject({ status: 'running' });
    expect((await ws.deliver()).artifacts).toHaveLength(1);
  });

  test('get, list, read and reap work from a machine with an empty dir', async () => {
    const { store, here, there } = await twoMachines();
    const ws = await here.create({ ...REPORT, owner: 'alice' }, { 'outputs/report.md': 'ok' });
    const delivery = await ws.deliver();
    await ws.close();
    expect(await there.workspaces.list({ owner: 'alice' })).toMatchObject([
      { id: 'run', delivery },
    ]);
    expect(String(await there.workspaces.read(delivery.artifacts[0].ref))).toBe('ok');
    expect(await there.workspaces.reap(inDays(31))).toMatchObject([{ action: 'expired' }]);
    expect([await everythingIn(store), leftIn(here.dir), leftIn(there.dir)]).toEqual([[], [], []]);
  });

  test.skipIf(isWindows)(
    'an owner frozen past its lease can change nothing when it wakes',
    async () => {
      const { here, there, ownHere, lapsed } = await twoMachines('500ms');
      const repo = plant(scratch(), { 'a.txt': 'original' });
      const owner = await ownHere({ ...REPORT, inputs: { repo: { from: repo, editable: true } } });
      owner.child.kill('SIGSTOP');
      await lapsed();
      const ws = await there.resume('run');
      await ws.root.write('outputs/report.md', 'second owner');
      const checkpoint = await ws.checkpoint();

      owner.child.send('go on');
      owner.child.kill('SIGCONT');
      expect(await owner.next()).toEqual({
        deliver: 'workspace_busy',
        checkpoint: 'workspace_busy',
        apply: 'workspace_busy',
        write: 'EACCES',
        aborted: true,
        close: 'done',
      });
      await ws.close();
      expect(fs.readFileSync(join(repo, 'a.txt'), 'utf8')).toBe('original');
      expect(await here.workspaces.get('run')).toMatchObject({ checkpoint, delivery: undefined });
      await here.workspaces.reap(inDays(2));
      const back = await here.resume('run');
      expect(back.root.fs.readFileSync('outputs/report.md', 'utf8')).toBe('second owner');
      expect(back.root.fs.readdirSync('work')).toEqual(['repo']);
    },
  );

  test('a dead owner is resumed at once on its own machine, with all its work', async () => {
    const { here, there, ownHere } = await twoMachines('1h');
    await (await ownHere(REPORT)).kill();
    expect(await failureOf(() => there.resume('run'))).toMatchObject(coded('workspace_busy'));
    expect((await here.resume('run')).root.fs.readdirSync('work')).toEqual(['late.txt']);
  });

  test('work that was never checkpointed waits for its own machine', async () => {
    const { here, there, ownHere } = await twoMachines('500ms');
    await (await ownHere(REPORT, false)).kill();
    for (const days of [1, 400])
      expect(await there.workspaces.reap(inDays(days))).toMatchObject([{ action: 'kept' }]);
    expect(await there.workspaces.get('run')).toMatchObject({ status: 'crashed' });
    expect(await failureOf(() => there.resume('run'))).toMatchObject(coded('not_found'));
    expect((await here.resume('run')).root.fs.readdirSync('work')).toEqual(['late.txt']);
  });

  test('a directory whose run has ended elsewhere is reaped, and never stored', async () => {
    const { store, here, there } = await twoMachines();
    const first = await here.create(REPORT, { 'outputs/report.md': 'old' });
    await first.checkpoint();
    await first.cancel();
    await (await there.resume('run')).close();
    expect(await failureOf(() => first.checkpoint())).toMatchObject(coded('workspace_busy'));
    await there.workspaces.remove('run');
    expect(await here.workspaces.reap()).toMatchObject([{ action: 'kept' }]);
    expect(await here.workspaces.reap(inDays(2))).toMatchObject([{ action: 'removed' }]);
    expect([await everythingIn(store), leftIn(here.dir)]).toEqual([[], []]);
  });

  test('of several machines that resume at once, one gets the run', async () => {
    const { store, here } = await twoMachines();
    const first = await here.create(REPORT);
    await first.checkpoint();
    await first.close();
    const tries = await Promise.allSettled([1, 2, 3, 4].map(() => setUp({ store }).resume('run')));
    expect(tries.map(({ reason }) => reason?.code ?? 'won').sort()).toEqual([
      'won',
      ...Array(3).fill('workspace_busy'),
    ]);
  });

  test('a delivery whose answer was lost stands, and is not made twice', async () => {
    const { store } = await twoMachines();
    const writeRecord = store.writeRecord.bind(store);
    let lost = 0;
    store.writeRecord = async (id, text, version) => {
      const written = await writeRecord(id, text, version);
      if (text.includes('"delivered"') && lost++ === 0) throw new Error('connection reset');
      return written;
    };
    const { workspaces, create } = setUp({ store });
    const ws = await create(REPORT, { 'outputs/report.md': 'ok' });
    const { artifacts } = await ws.deliver();
    expect([ws.status, lost > 0]).toEqual(['delivered', true]);
    expect(String(await workspaces.read(artifacts[0].ref))).toBe('ok');
  });
}
