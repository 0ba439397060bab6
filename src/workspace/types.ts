// The public types of workspaces, gathered from its folders.
export type * from './changes/types.js';
export type * from './checkpoint/types.js';
export type * from './delivery/types.js';
export type * from './journal/types.js';
export type * from './manifest/types.js';
export type * from './reaper/types.js';
export type * from './run/types.js';
