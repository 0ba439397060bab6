// biome-ignore-all lint/suspicious/noShadowRestrictedNames: standing in for them is the purpose
// The build uses these in place of the globals, so each is taken once, when rootguard is loaded.
// Sandboxes such as just-bash block the globals while a script runs.
const { getBuiltinModule } = process;

export { getBuiltinModule as 'process.getBuiltinModule' };
export const { Atomics, FinalizationRegistry, SharedArrayBuffer, WeakRef } = globalThis;
