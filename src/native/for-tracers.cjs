// Never run. Next.js and Vercel ship only the files that they can trace, and they cannot see through
// `load` in addon.ts, so this names all that it loads in a form that they can read.
const { join } = require('node:path');

require('node-gyp-build')(join(__dirname, '..'));
require('./minimatch.cjs');
require('picomatch');
join(__dirname, '../prebuilds/linux-x64/rootguard-launcher');
join(__dirname, '../prebuilds/linux-arm64/rootguard-launcher');
