// One task for every framework: read an input, be refused, edit, run a command and deliver.
import { join } from 'node:path';
import { openWorkspaces } from 'rootguard';
import { expect, onTestFinished } from 'vitest';
import { plant, scratch } from '../support/scratch.js';

export const ORDERS = 'id,amount\nA1,120\nA2,80\nA3,45\n';

/** A script that sums the wrong column until "$1" becomes "$2". */
export const SCRIPT = "awk -F, '{ sum += $1 } END { print sum }' inputs/orders.csv\n";

export async function startTask(tree = {}, stateName = 'state') {
  const top = plant(scratch(), { 'outside.txt': 'SECRET' });
  const from = plant(join(top, 'source'), { 'total.sh': SCRIPT, ...tree });
  const workspaces = openWorkspaces({ dir: join(top, stateName) });
  const ws = await workspaces.create({
    inputs: { 'orders.csv': { data: ORDERS }, repo: { from, editable: true } },
    outputs: { 'total.txt': {} },
    deny: ['.env'],
  });
  onTestFinished(() => ws.close());

  /** `seen` is everything that the model was sent. */
  async function expectDone(seen) {
    const text = JSON.stringify(seen);
    expect(text).toContain('A1,120');
    expect(text).toContain('it is read-only');
    expect(text).not.toContain(top);
    expect((await ws.changes('repo')).files).toEqual([{ path: 'total.sh', status: 'modified' }]);
    const { artifacts } = await ws.deliver();
    expect(String(await workspaces.read(artifacts[0].ref))).toBe('245\n');
  }
  return { ws, fs: ws.root.fs, outside: join(top, 'outside.txt'), expectDone };
}
