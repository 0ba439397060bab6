// All that `Workspaces` loads on first use.
export { chunks, read, stat } from './artifacts.js';
export { Home } from './home.js';
export { reap } from './reaper.js';
export { apply, changes, get, inspect, list, remove } from './runs.js';
export { create, resume } from './start.js';
