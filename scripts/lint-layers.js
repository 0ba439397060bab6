// Checks that the source imports only from the layers beneath it, and that the addon's requests
// stay in the folders that apply the rules.
import { readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';

// Lowest first. Those in one row may use each other.
const LAYERS = [
  ['error-details', 'errors', 'options'],
  ['native'],
  ['concurrency'],
  ['guard'],
  ['tree'],
  ['text'],
  ['fs', 'files', 'archive'],
  ['root'],
  ['store'],
  ['sandbox'],
  ['git'],
  ['workspace'],
  ['tools'],
  ['adapters', 'mcp', 'cli', 'index'],
];
const MAY_MAKE_REQUESTS = ['native', 'guard', 'tree'];
const WIRE_FORMAT = /^native\/(?:table|stats|look-ups)\.js$/;
const RAW_CALL =
  /\b(?:addon\.(?:run|start)\w*\(|import\b[^;]*\bbatch\b[^;]*native\/task|(?:guard|top|origin|directory|file)\.handle\b)/;

const folderOf = (path) => path.split(/[/.]/)[0];
const rankOf = (path) => LAYERS.findIndex((row) => row.includes(folderOf(path)));

function* faultsIn(path, text) {
  if (rankOf(path) < 0) yield 'belongs to no layer; add its folder to scripts/lint-layers.js';
  const isSealedOff = !MAY_MAKE_REQUESTS.includes(folderOf(path));
  for (const [, relative] of text.matchAll(/(?:from |import\(?) ?'(\.[^']*)'/g)) {
    const target = posix.join(posix.dirname(path), relative);
    if (rankOf(target) > rankOf(path)) yield `imports ${target}, which lies in a higher layer`;
    if (isSealedOff && WIRE_FORMAT.test(target)) yield `imports ${target}; use a call from guard/`;
  }
  if (isSealedOff && RAW_CALL.test(text)) yield 'reaches the addon itself; use a call from guard/';
}

const [top = 'src'] = process.argv.slice(2);
for (const found of readdirSync(top, { recursive: true })) {
  const path = found.replaceAll('\\', '/');
  if (!path.endsWith('.ts')) continue;
  for (const fault of faultsIn(path, readFileSync(`${top}/${path}`, 'utf8'))) {
    console.error(`${top}/${path} ${fault}.`);
    process.exitCode = 1;
  }
}
