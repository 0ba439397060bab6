import fs from 'node:fs';
import { expect, test } from 'vitest';
import { COMMANDS, loadCommand } from '../../src/cli/commands.ts';
import { shellIn } from './shell.js';

test.each([
  ['rnu', 'Did you mean "run"?'],
  ['job.yaml', 'Did you mean "run job.yaml"?'],
  ['run job.yaml python3 -u a.py', 'Put "--" before the command: -- python3 -u a.py'],
  ['wrap npm test', 'Put "--" before the command: -- npm test'],
  ['wrap . npm test', 'Put "--" before the command: -- npm test'],
  ['run job.yaml', 'The command to run is missing'],
  ['run job.yaml --verify -- true', '--verify needs a value'],
  ['run job.yaml --verify a --verify b -- true', '--verify can be given only once'],
  ['run job.yaml --network=false -- true', '--network takes no value'],
  ['reap --dryrun', 'Did you mean --dry-run?'],
  ['rm', 'ID is missing'],
])('rootguard %s', async (typed, advice) => {
  expect(await shellIn().rootguard(...typed.split(' '))).toMatchObject({
    code: 2,
    stdout: '',
    stderr: expect.stringContaining(advice),
  });
});

test('--help needs no other argument, and --version is that of the package', async () => {
  const { rootguard } = shellIn();
  expect(await rootguard('run', '--help')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('--verify COMMAND'),
  });
  const { version } = JSON.parse(fs.readFileSync(new URL('../../package.json', import.meta.url)));
  expect((await rootguard('--version')).stdout).toBe(`${version}\n`);
});

test.each(Object.keys(COMMANDS))('the manual has %s and its options', async (name) => {
  const pages = fs.readdirSync('docs').filter((page) => page.endsWith('.md'));
  const manual = pages.map((page) => fs.readFileSync(`docs/${page}`, 'utf8')).join('\n');
  expect(manual).toContain(`rootguard ${name}`);
  const options = Object.keys((await loadCommand(name)).options).map((option) => `--${option}`);
  expect(options.filter((option) => !manual.includes(option))).toEqual([]);
});
