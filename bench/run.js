// npm run bench [-- SUITE…] [--json FILE]
// Each file in suites/ exports an async generator of rows from measure.js.
import fs from 'node:fs';
import { parseArgs } from 'node:util';
import { duration, isMissed, removeScratch, round } from './measure.js';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { json: { type: 'string' } },
});
const all = fs
  .readdirSync(new URL('suites', import.meta.url))
  .map((file) => file.replace('.js', ''));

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

const rows = [];
for (const suite of positionals.length > 0 ? positionals : all) {
  if (!all.includes(suite)) throw new Error(`No suite "${suite}". There are: ${all.join(', ')}.`);
  console.log(`\n${suite} (Node ${process.versions.node})`);
  try {
    for await (const row of (await import(`./suites/${suite}.js`)).default()) {
      rows.push({ suite, node: Number.parseInt(process.versions.node, 10), ...row });
      console.log(`  ${format(row)}`);
    }
  } finally {
    removeScratch();
  }
}
if (values.json) fs.writeFileSync(values.json, `${JSON.stringify(rows, null, 2)}\n`);
