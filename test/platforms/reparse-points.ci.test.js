// Wine makes no reparse points, so their parser runs here by itself, under the sanitizers.
import { execFileSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import fc from 'fast-check';
import { beforeAll, expect, test } from 'vitest';

const PROGRAM = '.cache/programs/reparse-points';
const [SYMLINK, JUNCTION, WSL_SYMLINK] = [0xa000000c, 0xa0000003, 0xa000001d];

beforeAll(() => {
  mkdirSync('.cache/programs', { recursive: true });
  const checked = [
    '-fsanitize=address,undefined',
    '-fno-sanitize-recover',
    '-D_GLIBCXX_ASSERTIONS',
  ];
  const source = 'test/platforms/reparse-points.cc';
  execFileSync('c++', ['-std=c++20', '-Inative', ...checked, source, '-o', PROGRAM]);
}, 120_000);

function askAll(command, inputs) {
  const input = inputs
    .map((bytes) => `${command} ${Buffer.from(bytes).toString('hex')}\n`)
    .join('');
  const lines = execFileSync(PROGRAM, { input, encoding: 'utf8' }).split('\n').slice(0, -1);
  return lines.map((line) => (line === '-' ? undefined : Buffer.from(line, 'hex')));
}
const ask = (command, bytes) => askAll(command, [bytes])[0];
const targetOf = (buffer) => ask('target', buffer)?.toString();

const wide = (text) => Buffer.from(text, 'utf16le');
const hex = (text) => Buffer.from(text.replaceAll(' ', ''), 'hex');

function point(tag, ...pieces) {
  const buffer = Buffer.concat([Buffer.alloc(8), ...pieces]);
  buffer.writeUInt32LE(tag);
  buffer.writeUInt16LE(buffer.length - 8, 4);
  return buffer;
}

function junction(substitute, print = '') {
  const [first, second] = [substitute.length * 2, print.length * 2];
  const fields = new Uint8Array(Uint16Array.of(0, first, first + 2, second).buffer);
  return point(JUNCTION, fields, wide(`${substitute}\0${print}\0`));
}

const CONTAINER = 'ContainerMappedDirectories\\01BA2580-95DA-48B9-94F2-B397D00CD0A1';

// The fields are those of `fsutil reparsepoint query` dumps in public bug reports.
test.each([
  ['mklink /D dot .', hex('0c0000a0 10000000 02000200 00000200 01000000 2e002e00'), '.'],
  [
    'a relative symlink whose names have no terminators',
    point(SYMLINK, hex('00001400 14001400 01000000'), wide('target.txttarget.txt')),
    'target.txt',
  ],
  [
    "a container's volume, which lies outside every drive",
    point(SYMLINK, hex('00008000 82008600 00000000'), wide(`\\${CONTAINER}\0\\\\?\\${CONTAINER}`)),
    `\\\\?\\GLOBALROOT\\${CONTAINER}`,
  ],
  [
    'a symlink made in WSL',
    point(WSL_SYMLINK, hex('02000000 2f746d70 2f6d7973 716c2e73 6f636b')),
    '/tmp/mysql.sock',
  ],
])('captured: %s', (_, buffer, target) => {
  expect(targetOf(buffer)).toBe(target);
});

test.each([
  ['\\??\\C:\\proj\\日記', 'C:\\proj\\日記'],
  ['\\??\\UNC\\nas\\share\\a', '\\\\nas\\share\\a'],
  ['\\??\\Volume{01ba2580}\\', '\\\\?\\Volume{01ba2580}\\'],
  ['\\Device\\HarddiskVolume3\\a', '\\\\?\\GLOBALROOT\\Device\\HarddiskVolume3\\a'],
])('a junction to %s says %s, whatever its print name claims', (substitute, target) => {
  expect(targetOf(junction(substitute))).toBe(target);
  expect(targetOf(junction(substitute, 'C:\\harmless'))).toBe(target);
});

test.each([
  ['a symlink', SYMLINK, 0o12],
  ['a junction', JUNCTION, 0o12],
  ['an unknown tag that stands for another name', 0xa0000027, 0o12],
  ['a socket', 0x80000023, 0o14],
  ['a cloud placeholder', 0x9000601a, 0],
  ['a deduplicated file', 0x80000013, 0],
  ['a file that Windows compressed', 0x80000017, 0],
])('the type of %s', (_, tag, type) => {
  expect(Number(ask('type', point(tag)))).toBe(type);
});

test('the links that the addon makes have the documented layout, and read back', () => {
  expect(ask('junction', 'C:/a')).toEqual(junction('\\??\\C:\\a', 'C:\\a'));
  expect(ask('symlink', '../a')).toEqual(
    point(SYMLINK, hex('00000800 0a000800 01000000'), wide('..\\a\0..\\a\0')),
  );
  for (const target of ['a', '\\a', 'D:\\😀', '\\\\nas\\share\\a']) {
    expect(targetOf(ask('symlink', target))).toBe(target);
  }
  expect(ask('junction', 'relative')).toBeUndefined();
  expect(ask('symlink', 'a'.repeat(5000))).toBeUndefined();
});

test('a buffer that is cut short has no target, and no damage makes the parser read past it', () => {
  const whole = junction('\\??\\C:\\a', 'C:\\a');
  const cuts = Array.from(whole, (_, length) => whole.subarray(0, length));
  expect(new Set(askAll('target', cuts))).toEqual(new Set([undefined]));

  const damaged = fc
    .tuple(
      fc.constantFrom(SYMLINK, JUNCTION, WSL_SYMLINK),
      fc.uint16Array({ max: 14, size: 'medium' }),
    )
    .map(([tag, fields]) => point(tag, new Uint8Array(fields.buffer)));
  const answers = askAll('target', fc.sample(damaged, { seed: 6, numRuns: 5000 }));
  expect(answers).toHaveLength(5000);
  expect(answers.filter(Boolean).length).toBeGreaterThan(100);
});

test('every name has exactly one spelling in bytes', () => {
  expect(ask('widen', 'aé日😀')).toEqual(wide('aé日😀'));
  expect(ask('widen', hex('eda080'))).toEqual(wide('\ud800'));
  const others = ['c0ae', 'e080ae', 'c181', 'eda0bdedb880', 'f4908080', '80', 'c3', 'c328', 'ff'];
  expect(new Set(askAll('widen', others.map(hex)))).toEqual(new Set([undefined]));
});
