// The same as preload.cjs does for require(), for the test files that use import.
let exportsOf;

export function initialize(data) {
  exportsOf = data;
}

export function resolve(specifier, context, next) {
  const name = specifier.replace(/^node:/, '');
  if (!exportsOf[name] || !/\/parallel\/test-fs-[^/]*$/.test(context.parentURL ?? '')) {
    return next(specifier, context);
  }
  const source = `const guarded = globalThis[Symbol.for('guarded modules')]['${name}'];
    export default guarded;
    export const { ${exportsOf[name]} } = guarded;`;
  return { url: `data:text/javascript,${encodeURIComponent(source)}`, shortCircuit: true };
}
