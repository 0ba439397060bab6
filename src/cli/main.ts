#!/usr/bin/env node
// The rootguard program. Each command's code loads only when it is asked for.
const [name, ...rest] = process.argv.slice(2);
if (name === 'mcp') process.exitCode = await (await import('../mcp/index.js')).runMcp(rest);
else {
  console.error('Usage: rootguard mcp DIR...');
  process.exitCode = 2;
}
