import fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { shellIn } from './shell.js';

/** A failed run whose note has been "one", "two" and now "three". */
async function afterThreeTurns() {
  const shell = shellIn();
  const ws = await shell.workspaces.create({ id: 'r' });
  for (const turn of ['one', 'two']) {
    await ws.root.write('work/note', turn);
    await ws.checkpoint({ label: `turn ${turn}\x1b[2J` });
  }
  await ws.root.write('work/note', 'three');
  await ws.fail(new Error('stuck'));
  await ws.close();
  const noteOf = (id) => fs.readFileSync(join(shell.dir, 'runs', id, 'work/note'), 'utf8');
  return { ...shell, noteOf };
}

test('undo goes back, says how to take that back, and goes to a numbered checkpoint', async () => {
  const { rootguard, json, noteOf } = await afterThreeTurns();
  const listed = await rootguard('checkpoints', 'r');
  expect(listed.stdout).toMatch(/\n1 .*turn one.*rootguard:\/\/r\/checkpoint-.*\n2 .*turn two/);
  const { stderr } = await rootguard('undo', 'r');
  expect([noteOf('r'), listed.stdout + stderr]).toEqual([
    'two',
    expect.not.stringContaining('\x1b'),
  ]);
  await rootguard('undo', /rootguard undo (\S+)/.exec(stderr)[1]);
  expect(noteOf('r')).toBe('three');
  expect(await json('undo', 'r', '--to', '1')).toMatchObject({ code: 0, result: { id: 'r' } });
  expect(noteOf('r')).toBe('one');
});

test('fork prints the new id, and neither it nor a mistake changes the run', async () => {
  const { rootguard, noteOf, workspaces } = await afterThreeTurns();
  expect(await rootguard('fork', 'r', '--from', '2', '--id', 'f')).toMatchObject({
    code: 0,
    stdout: 'f\n',
  });
  expect((await rootguard('undo', 'r', '--to', '9')).code).toBe(5);
  expect([noteOf('f'), noteOf('r'), (await workspaces.get('r')).status]).toEqual([
    'two',
    'three',
    'failed',
  ]);
});

test('log shows the events, or those of one type', async () => {
  const { rootguard, json } = await afterThreeTurns();
  const { stdout } = await rootguard('log', 'r');
  expect(stdout).toMatch(/status +running\n.*write +work\/note\n.*checkpoint +turn one/);
  expect(stdout).not.toContain('\x1b');
  const { result } = await json('log', 'r', '--type', 'status');
  expect(result.map(({ status }) => status)).toEqual(['running', 'failed']);
  expect((await rootguard('log', 'r', '--type', 'writes')).code).toBe(2);
});
