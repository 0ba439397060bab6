// Hands root.fs to one of Node's own test files, and to nothing else: test/common keeps the real fs.
const Module = require('node:module');
const { pathToFileURL } = require('node:url');

const isTest = (file) => /[\\/]parallel[\\/]test-fs-[^\\/]*$/.test(file ?? '');
const { fs } = require('../..').openRoot(process.env.NODE_TESTS_ROOT);
const modules = { fs, 'fs/promises': fs.promises };
globalThis[Symbol.for('guarded modules')] = modules;

const load = Module._load;
Module._load = function loadGuarded(request, parent, ...rest) {
  const guarded = isTest(parent?.filename) && modules[request.replace(/^node:/, '')];
  return guarded || load.call(this, request, parent, ...rest);
};

if (process.argv[1]?.endsWith('.mjs') && require('node:worker_threads').isMainThread) {
  const names = Object.entries(modules).map(([name, module]) => [name, Object.keys(module)]);
  Module.register('./hooks.js', pathToFileURL(__filename), { data: Object.fromEntries(names) });
}
