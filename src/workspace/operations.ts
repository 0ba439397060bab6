// All that `Workspaces` loads on first use.
export { stat } from './delivery/artifacts.js';
export { chunks, read } from './delivery/download.js';
export { serve } from './delivery/serve.js';
export { remove } from './reaper/erase.js';
export { reap } from './reaper/reaper.js';
export { Context } from './run/context.js';
export {
  apply,
  changes,
  checkpoints,
  commit,
  events,
  forkStopped,
  get,
  inspect,
  list,
  merge,
} from './runs.js';
export { create, resume } from './start.js';
