// Collects the licences of the packages that the build copies into dist/.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const PACKAGE = /^.*node_modules\/(?:@[^/]+\/)?[^/]+/;
// The MCP SDK is itself a bundle, and marks the packages inside it with comments like this.
const VENDORED = /^\/\/#region .*\/(node_modules\/(?:@[^/]+\/)?[^/]+)/gm;

function packagesIn(path) {
  const [directory] = PACKAGE.exec(path) ?? [];
  if (!directory) return [];
  return [directory, ...[...readFileSync(path, 'utf8').matchAll(VENDORED)].map(([, name]) => name)];
}

function notice(directory) {
  const { name, license } = JSON.parse(readFileSync(join(directory, 'package.json')));
  const files = readdirSync(directory).filter((file) => /^(licen[cs]e|copying|notice)/i.test(file));
  if (files.length === 0) throw new Error(`${name} has no licence file, so it cannot be bundled.`);
  const texts = files.map((file) => readFileSync(join(directory, file), 'utf8').trim());
  return [`${name} (${license})`, ...texts].join('\n\n');
}

/** The notices of every package that has code in the outputs of an esbuild metafile. */
export function licencesOf(outputs) {
  const inputs = Object.values(outputs).flatMap((output) => Object.keys(output.inputs));
  const notices = [...new Set(inputs.flatMap(packagesIn))].sort().map(notice);
  const heading = 'The files in this directory include code from these packages.';
  return `${[heading, ...notices].join(`\n\n${'-'.repeat(80)}\n\n`)}\n`;
}
