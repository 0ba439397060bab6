// The Seatbelt profile as text, read by a model of its documented meaning. No macOS runs here.
import { expect, test } from 'vitest';
import { profileOf } from '../../src/sandbox/profile.ts';
import { arrange } from '../../src/sandbox/view.ts';

const RUN = '/Users/a "b")/state/runs/1';
const view = arrange({
  mounts: Object.entries({
    [`${RUN}/work/repo/.git`]: 'read',
    [`${RUN}/work/repo/.env`]: 'none',
    [`${RUN}/work`]: 'write',
    [`${RUN}/inputs`]: 'read',
    [RUN]: 'names',
    '/Users/a "b")/state': 'none',
    '/Users/a "b")': 'write',
    '/usr': 'read',
  }).map(([path, access]) => ({ path, access, isDirectory: true })),
  aliases: [{ path: '/opt/tools', real: '/usr/tools' }],
});

/** The last rule that matches decides, and `file-read*` stands for every kind of read. */
function allows(operation, path) {
  const { text, parameters } = profileOf(view, false);
  const values = new Map(parameters.map((each) => each.split(/=(.*)/s)));
  const rules = text.matchAll(
    /^\((allow|deny) ([^(]+) \((subpath|literal) \(param "(\w+)"\)\)\)$/gm,
  );
  const last = [...rules].findLast(([, , operations, filter, name]) => {
    const top = values.get(name);
    return (
      operations.split(' ').some((each) => operation.startsWith(each.replace('*', ''))) &&
      (path === top || (filter === 'subpath' && path.startsWith(`${top}/`)))
    );
  });
  return last?.[1] === 'allow';
}

test.each([
  ['file-write-data', `${RUN}/work/repo/a.txt`, true],
  ['file-write-unlink', `${RUN}/work/repo/a.txt`, true],
  ['file-read-data', `${RUN}/work/repo/.git/config`, true],
  ['file-read-data', `${RUN}/inputs/a`, true],
  ['file-read-data', RUN, true],
  ['file-read-metadata', '/Users/a "b")/state/runs', true],
  ['file-read-metadata', '/opt/tools', true],
  ['file-read-data', '/usr/bin/git', true],
  ['file-write-data', `${RUN}/work/repo/.git/config`, false],
  ['file-link', `${RUN}/work/repo/.git/config`, false],
  ['file-write-unlink', `${RUN}/work/repo`, false],
  ['file-write-unlink', '/Users/a "b")/state', false],
  ['file-write-mode', `${RUN}/inputs/a`, false],
  ['file-write-create', `${RUN}/new`, false],
  ['file-read-data', `${RUN}/work/repo/.env`, false],
  ['file-read-data', `${RUN}/state.json`, false],
  ['file-read-data', '/Users/a "b")/state/runs', false],
  ['file-read-data', '/Users/a "b")/state/runs/2/work/a', false],
  ['file-read-data', '/Users/other/.ssh/id', false],
])('%s on %s: %s', (operation, path, expected) => {
  expect(allows(operation, path)).toBe(expected);
});

test('no path is part of the text, and its parentheses balance', () => {
  const { text } = profileOf(view, true);
  expect(text).toMatch(/^\(version 1\)\n\(deny default\)\n\(deny process-info\*/);
  expect(text).not.toContain('Users');
  expect(text.split('(').length).toBe(text.split(')').length);
});

test('the network is allowed only when asked for', () => {
  expect(profileOf(view, false).text).not.toMatch(/\b(?:remote|local) ip\b|system-socket\)/);
  expect(profileOf(view, true).text).toContain('(allow network-outbound (remote ip "*:*")');
});

test('calls that change a file through a descriptor for reading are denied last of all', () => {
  const lines = profileOf(view, true).text.split('\n');
  expect(lines.findLastIndex((line) => line.startsWith('(allow'))).toBeLessThan(
    lines.indexOf('(deny system-fcntl (fcntl-command 80 110))'),
  );
});

test("with a proxy, its port is the only address, and a socket's path is judged like a file's", () => {
  const { text, parameters } = profileOf(view, 4321);
  expect(text.match(/\((?:remote|local) ip .*?\)/g)).toEqual(['(remote ip "localhost:4321")']);
  const verdictOn = (path) => {
    const [name] = parameters.find((each) => each.endsWith(`=${path}`)).split('=');
    return new RegExp(`\\((\\w+) network-outbound \\(remote unix-socket .*"${name}"`).exec(text)[1];
  };
  expect([`${RUN}/work`, `${RUN}/work/repo/.env`].map(verdictOn)).toEqual(['allow', 'deny']);
});
