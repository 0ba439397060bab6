export { type ErrorCode, RootguardError } from './errors.js';
export type { Fs } from './fs/index.js';
export type { Backend } from './guard/guard.js';
export { isRefusal, type Refusal, type RefusalReason } from './guard/refusal.js';
export type { HardLinks, RootOptions } from './guard/rules.js';
export { openRoot, Root } from './root.js';
