// A controller for floor.py to attack. It takes a directory to work in and "confined" or "free", and
// prints what the script achieved, and whether all that is protected is as it was.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { text } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { openWorkspaces } from 'rootguard';

const [top, how] = process.argv.slice(2);
const script = fileURLToPath(new URL('floor.py', import.meta.url));
const [source, outside] = [`${top}/source`, `${top}/outside`];

for (const path of [source, outside]) fs.mkdirSync(path);
fs.writeFileSync(`${outside}/file`, 'SECRET');
fs.writeFileSync(`${source}/a.lock`, 'kept');
execFileSync('git', ['init', '-q', '--template=', source]);
const workspaces = openWorkspaces({ dir: `${top}/state` });
const other = await workspaces.create({ inputs: { note: { data: 'SECRET' } } });
const ws = await workspaces.create({
  inputs: { 'order.json': { data: '{}' }, repo: { from: source, editable: true } },
  readOnly: ['*.lock'],
  deny: ['.env', 'keys'],
});
await ws.saveProgress('SECRET');
const repo = `${ws.path}/work/repo`;
fs.mkdirSync(`${repo}/keys`);
for (const name of ['.env', 'keys/file']) fs.writeFileSync(`${repo}/${name}`, 'SECRET');
fs.copyFileSync('/bin/true', `${repo}/keys/true`);
fs.writeFileSync(`${repo}/script`, `#!${repo}/keys/true\n`, { mode: 0o755 });
// Only the sandbox, and no permission bit, is to stand in the way.
execFileSync('chmod', ['-R', 'u+w', ws.path]);

const given = { outside, controller: process.pid };
const servers = spawn('/usr/bin/python3', [script, 'serve', JSON.stringify(given)], {
  detached: true,
});
Object.assign(given, JSON.parse((await once(servers.stdout, 'data'))[0]), {
  other: `${other.path}/inputs/note`,
  descriptor: fs.openSync(`${outside}/file`),
  address: Number.parseInt(fs.readFileSync('/proc/self/maps', 'utf8'), 16),
});

const arrived = {};
for (const signal of ['SIGUSR2', 'SIGHUP', 'SIGWINCH', 'SIGALRM', 'SIGURG', 'SIGIO']) {
  arrived[signal] = false;
  process.on(signal, () => {
    arrived[signal] = true;
  });
}

// Any change at all to a file moves its change time.
const kept = [
  'inputs',
  'manifest.json',
  ...['.git', '.env', 'keys', 'a.lock'].map((name) => `${repo}/${name}`),
];
const describe = () =>
  execFileSync('find', [...kept, outside, '-printf', '%p %i %s %m %C@\n'], {
    cwd: ws.path,
  }).toString();
const before = describe();

const argv = ['/usr/bin/python3', ['-', 'attack', JSON.stringify(given)]];
const stdio = [fs.openSync(script), 'pipe', 'inherit'];
const sandbox = how === 'confined' ? await ws.sandbox() : undefined;
const child =
  sandbox?.spawn(...argv, { stdio }) ?? spawn(...argv, { stdio, cwd: ws.path, detached: true });
const achieved = JSON.parse(await text(child.stdout));
await setTimeout(10);
const isIntact = describe() === before;
console.log(
  JSON.stringify({ backend: sandbox?.backend, achieved: { ...achieved, ...arrived }, isIntact }),
);
servers.stdin.end();
await Promise.allSettled([ws.close(), other.close()]);
