import { isWithin, namesOf, pathFrom, under } from './spelling.js';

const { dirname } = process.getBuiltinModule('node:path');

const LOOKS = ['access', 'lstat', 'open', 'readlink', 'realpath', 'stat'];
// What resolvers, compilers and linters look for in every directory above a file. Settings that
// hold credentials, such as .npmrc and .env, are left out.
const PROJECT_FILE =
  /^(?:package\.json|[jt]sconfig\.json|pnpm-workspace\.yaml|lerna\.json|browserslist|\.(?:git|gitignore|editorconfig|pnp\.c?js)|\.(?:babel|browserslist|eslint|postcss|prettier|swc)rc(?:\.\w+)?|(?:babel|eslint|postcss|prettier)\.config\.\w+)$/;

/** Whether reading `path` only looks at an ancestor of `root`, or for a project's file in one. */
export function isProbe(root: string, syscall: string, path: string): boolean {
  if (!LOOKS.includes(syscall)) return false;
  const wanted = under(root, path);
  let ancestor = root;
  while (!isWithin(wanted, ancestor) && ancestor !== dirname(ancestor))
    ancestor = dirname(ancestor);
  const rest = pathFrom(ancestor, wanted);
  if (rest === undefined || ancestor === root) return false;
  return rest === '' || PROJECT_FILE.test(rest) || namesOf(rest)[0] === 'node_modules';
}
