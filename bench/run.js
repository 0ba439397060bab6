// npm run bench [-- SUITE…] [--json FILE]
// Each file in suites/ exports an async generator of rows from measure.js.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { duration, isMissed, removeScratch, round, scratch } from './measure.js';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { json: { type: 'string' } },
});
const all = fs
  .readdirSync(new URL('suites', import.meta.url))
  .map((file) => file.replace('.js', ''))
  // Whole programs say more than single calls, so they come first.
  .sort((a, b) => (b === 'programs') - (a === 'programs'));

function format(row) {
  if (row.ratio === undefined) {
    const limit =
      row.most === undefined ? '' : `at most ${row.most}${isMissed(row) ? '  MISSED' : ''}`;
    return `${row.work.padEnd(58)} ${`${round(row.value)} ${row.unit}`.padStart(10)}  ${limit}`;
  }
  const target = row.target ? `  target ${row.target}x${isMissed(row) ? '  MISSED' : ''}` : '';
  const times = `${duration(row.oursMs)} against ${duration(row.peerMs)} for ${row.peer}`;
  return `${row.work.padEnd(58)} ${`${round(row.ratio)}x`.padStart(10)}  ${times}${target}`;
}

async function runHere(suite) {
  const rows = [];
  console.log(`\n${suite} (Node ${process.versions.node})`);
  try {
    for await (const row of (await import(`./suites/${suite}.js`)).default()) {
      rows.push({ suite, node: Number.parseInt(process.versions.node, 10), ...row });
      console.log(`  ${format(row)}`);
    }
  } finally {
    removeScratch();
  }
  return rows;
}

// So that no suite inherits another's heap, which would show in its stalls and its peak memory.
function runApart(suite) {
  const json = join(scratch('disk'), 'rows.json');
  try {
    execFileSync(process.execPath, [import.meta.filename, suite, '--json', json], {
      stdio: 'inherit',
    });
    return JSON.parse(fs.readFileSync(json, 'utf8'));
  } finally {
    removeScratch();
  }
}

const suites = positionals.length > 0 ? positionals : all;
const unknown = suites.find((suite) => !all.includes(suite));
if (unknown) throw new Error(`No suite "${unknown}". There are: ${all.join(', ')}.`);
const rows = suites.length > 1 ? suites.flatMap(runApart) : await runHere(suites[0]);
if (values.json) fs.writeFileSync(values.json, `${JSON.stringify(rows, null, 2)}\n`);
