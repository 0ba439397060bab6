// node bench/report.js RUN.json...
// Rewrites the figures and the chart of docs/performance.md from runs of `npm run bench -- --json`.
import fs from 'node:fs';
import { chart } from './chart.js';
import { duration, isMissed, round } from './measure.js';

const PAGE = new URL('../docs/performance.md', import.meta.url);
const MARK = '<!-- bench/report.js writes all that follows -->';

const TITLES = {
  calls: 'Single-file calls',
  trees: 'Trees',
  large: 'Large files and streams',
  guards: 'Against another guard',
  write: 'Atomic writes and edits',
  archive: 'Archives',
  workspaces: 'Workspaces',
  mcp: 'The MCP server',
  cli: 'Commands and the command line',
  shapes: 'Depth, links, concurrency and the walk',
  others: 'The rest of root.fs',
  costs: 'Start-up, stalls and growth',
};

const runs = process.argv.slice(2).map((file) => JSON.parse(fs.readFileSync(file, 'utf8')));
const names = runs.map(([{ node }]) => `Node ${node}`);

/** Each row of a suite, as its results in each run. */
function rowsOf(suite) {
  const rows = new Map();
  for (const [index, run] of runs.entries()) {
    const seen = [];
    for (const row of run.filter((each) => each.suite === suite)) {
      const key = `${row.work} ${seen.filter((work) => work === row.work).length}`;
      seen.push(row.work);
      rows.set(key, Object.assign(rows.get(key) ?? runs.map(() => undefined), { [index]: row }));
    }
  }
  return [...rows.values()];
}

function cell(row) {
  if (!row) return '';
  const figure =
    row.ratio === undefined ? `${round(row.value)} ${row.unit}` : `${round(row.ratio)}x`;
  return `${isMissed(row) ? `**${figure}**` : figure}${row.oursMs ? ` (${duration(row.oursMs)})` : ''}`;
}

function table(suite) {
  const lines = rowsOf(suite).map((results) => {
    const given = results.filter(Boolean);
    const all = (pick) => [...new Set(given.map(pick).filter(Boolean))].join('; ');
    const goal = all(({ target, most }) => (target ? `${target}x` : most && `≤ ${most}`));
    return `| ${[given[0].work.trim(), all(({ peer }) => peer), goal, ...results.map(cell)].join(' | ')} |`;
  });
  const head = ['Work', 'Fastest peer', 'Target', ...names];
  return `### ${TITLES[suite]}\n\n| ${head.join(' | ')} |\n|${'---|'.repeat(head.length)}\n${lines.join('\n')}\n`;
}

const charted = ['calls', 'trees', 'guards', 'write', 'archive', 'workspaces', 'mcp'].flatMap(
  (suite) =>
    rowsOf(suite).flatMap((results) => {
      const { work, target } = results.find(Boolean);
      if (!target || work.startsWith('callback') || (suite === 'mcp' && target <= 1)) return [];
      const label = { guards: `${work} (fs-safe)`, mcp: `MCP ${work}` }[suite] ?? work;
      return [{ label, target, ratios: results.map((row) => row?.ratio) }];
    }),
);

fs.writeFileSync(new URL('performance.svg', PAGE), chart(charted, names));
const [prose] = fs.readFileSync(PAGE, 'utf8').split(MARK);
fs.writeFileSync(PAGE, `${prose}${MARK}\n\n${Object.keys(TITLES).map(table).join('\n')}`);
