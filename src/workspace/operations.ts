// All that `Workspaces` loads on first use.
export { chunks, read, stat } from './delivery/artifacts.js';
export { reap } from './reaper/reaper.js';
export { Context } from './run/context.js';
export { apply, changes, get, inspect, list, remove } from './runs.js';
export { create, resume } from './start.js';
