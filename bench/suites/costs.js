// What is not a ratio to a peer: start-up, stalls of the event loop, and growth with size.
import { execFileSync } from 'node:child_process';
import nodeFs from 'node:fs';
import { join } from 'node:path';
import { openRoot } from 'rootguard';
import { figure, median, plantTree, scratch, TEN_RULES } from '../measure.js';

const recursive = { recursive: true };

function inNewProcess(script, ...args) {
  return JSON.parse(
    execFileSync(process.execPath, ['-e', script, ...args], { cwd: import.meta.dirname }),
  );
}

/** Each kind of program loads it in its own way, and Node has that loader running already. */
function startUp(type, load, then = '') {
  const script = `const started = performance.now();
    (${load}).openRoot('.', ${JSON.stringify(TEN_RULES)})${then};
    const ms = performance.now() - started;
    console.log(ms);`;
  const once = () =>
    JSON.parse(
      execFileSync(process.execPath, [`--input-type=${type}`], {
        input: script,
        cwd: import.meta.dirname,
      }),
    );
  return median(Array.from({ length: 15 }, once));
}

/** The longest time between two turns of the event loop while `run` runs. */
async function longestStall(run) {
  let longest = 0;
  let last = performance.now();
  const note = () => {
    longest = Math.max(longest, performance.now() - last);
    last = performance.now();
  };
  const timer = setInterval(note, 1);
  await run();
  note();
  clearInterval(timer);
  return longest;
}

function costOfTreeCalls(dir) {
  return inNewProcess(
    `const { fs } = require('rootguard').openRoot(process.argv[1], ${JSON.stringify(TEN_RULES)});
    const [started, rss] = [performance.now(), process.memoryUsage.rss()];
    fs.readdirSync('work/tree', { recursive: true });
    fs.cpSync('work/tree', 'work/copy', { recursive: true });
    fs.rmSync('work/copy', { recursive: true });
    console.log(JSON.stringify({ ms: performance.now() - started, mb: (process.resourceUsage().maxRSS * 1024 - rss) / 1e6 }));`,
    dir,
  );
}

export default async function* () {
  for (const [type, name, load] of [
    ['commonjs', 'require', "require('rootguard')"],
    ['module', 'import', "await import('rootguard')"],
  ]) {
    yield figure({
      work: `${name} and openRoot`,
      value: startUp(type, load),
      unit: 'ms',
      most: 15,
    });
    yield figure({
      work: `${name}, openRoot and a first call`,
      value: startUp(type, load, ".fs.existsSync('work')"),
      unit: 'ms',
    });
  }

  const [small, large] = [scratch('tmpfs'), scratch('tmpfs')];
  const tree = plantTree(join(small, 'work/tree'), 20_000);
  const [copy, file, flat] = ['copy', 'file', 'flat'].map((name) => join(small, 'work', name));
  nodeFs.writeFileSync(file, Buffer.alloc(100e6, 'x'));
  nodeFs.mkdirSync(flat);
  for (let i = 0; i < 100_000; i++) nodeFs.writeFileSync(join(flat, `entry-${i}`), '');
  const root = openRoot(small, TEN_RULES);
  const calls = {
    'recursive readdir, 20,000 files': (fs) => fs.promises.readdir(tree, recursive),
    'readdir of 100,000 with types': (fs) => fs.promises.readdir(flat, { withFileTypes: true }),
    'cp and rm, 20,000 files': (fs) =>
      fs.promises.cp(tree, copy, recursive).then(() => fs.promises.rm(copy, recursive)),
    'readFile 100 MB': (fs) => fs.promises.readFile(file),
    'readFile 100 MB as text': (fs) => fs.promises.readFile(file, 'utf8'),
  };
  for (const [name, call] of Object.entries(calls)) {
    const stalls = [[], []];
    for (let round = 0; round < 5; round++) {
      for (const [side, fs] of [root.fs, nodeFs].entries())
        stalls[side].push(await longestStall(() => call(fs)));
    }
    const [oursMs, peerMs] = stalls.map(median);
    yield {
      work: `longest stall: ${name}`,
      peer: 'node:fs',
      oursMs,
      peerMs,
      ratio: peerMs / oursMs,
      target: 1,
    };
  }
  root.close();

  plantTree(join(large, 'work/tree'), 200_000);
  const [once, tenfold] = [small, large].map(costOfTreeCalls);
  yield figure({
    work: 'time of readdir, cp and rm: 200,000 files over 20,000',
    value: tenfold.ms / once.ms,
    unit: 'times',
    most: 12,
  });
  yield figure({
    work: 'memory of the same',
    value: tenfold.mb / once.mb,
    unit: 'times',
    most: 12,
  });
}
