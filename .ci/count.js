// Adds up the reports that the steps left. A step that failed outside its tests counts as a failure,
// and so does a skip that expected-skips.js does not list.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { EXPECTED_SKIPS } from './expected-skips.js';

const [directory, brokenSteps] = process.argv.slice(2);

function* testsOf(step) {
  for (const report of readdirSync(join(directory, step))) {
    const { testResults } = JSON.parse(readFileSync(join(directory, step, report), 'utf8'));
    for (const { name: file, assertionResults } of testResults)
      for (const { fullName, status } of assertionResults)
        yield { step, status, name: `${file.split('/test/').at(-1)} > ${fullName}` };
  }
}

const isExpected = ({ step, name }) =>
  EXPECTED_SKIPS.some(
    ({ steps, tests }) => steps.test(step) && tests.some((test) => test.test(name)),
  );

const tests = readdirSync(directory).flatMap((step) => [...testsOf(step)]);
const count = (wanted) => tests.filter(({ status }) => status === wanted).length;
const skipped = tests.filter(({ status }) => status !== 'passed' && status !== 'failed');
const unexpected = skipped.filter((test) => !isExpected(test));
for (const { step, name } of unexpected) console.log(`UNEXPECTED SKIP in ${step}: ${name}`);

const failed = Math.max(count('failed'), Number(brokenSteps)) + unexpected.length;
console.log(`${count('passed')} passed, ${failed} failed`);
process.exitCode = failed > 0 ? 1 : 0;
