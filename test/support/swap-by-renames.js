// swap-by-renames.js A B [C D]...: as swap.c, for Windows, which cannot exchange two names at once.
import fs from 'node:fs';

const names = process.argv.slice(2);
const parent = process.ppid;

function isParentAlive() {
  try {
    return process.kill(parent, 0);
  } catch {
    return false;
  }
}

function move(from, to) {
  while (isParentAlive()) {
    try {
      return fs.renameSync(from, to);
    } catch {
      // A racing call has `from` open, or has made something at `to` while that name was free.
      try {
        fs.rmSync(to, { recursive: true, force: true });
      } catch {}
    }
  }
}

fs.writeSync(1, 'ready\n');
while (isParentAlive()) {
  for (let i = 0; i + 1 < names.length; i += 2) {
    move(names[i], 'aside');
    move(names[i + 1], names[i]);
    move('aside', names[i + 1]);
  }
}
