// Adds up the reports that the steps left. A step that failed outside its tests counts as a failure.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const [directory, brokenSteps] = process.argv.slice(2);
const reports = readdirSync(directory).map((name) =>
  JSON.parse(readFileSync(join(directory, name), 'utf8')),
);
const total = (key) => reports.reduce((sum, report) => sum + report[key], 0);
const failed = Math.max(total('numFailedTests'), Number(brokenSteps));
console.log(`${total('numPassedTests')} passed, ${failed} failed`);
process.exitCode = failed > 0 ? 1 : 0;
