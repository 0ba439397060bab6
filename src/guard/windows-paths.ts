// How Windows writes paths. It uses nothing of the platform, so its tests run everywhere.
import type { Spelling, Spelt } from './spelling.js';

const DEVICE = /^(?:con|prn|aux|nul|conin\$|conout\$|(?:com|lpt)[1-9¹²³]) *(?:\.|$)/i;
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are what Windows forbids
const FORBIDDEN = /[\x01-\x1f<>"|?*]/;
// The first name of an absolute path: a drive, a share or a device, with or without "\\?\".
const VOLUME = /^(?:(?:\\\\[?.]\\)?([a-z]:)(?=\\)|\\\\(?:[?.]\\unc\\)?([^\\]+)\\+([^\\]+))/i;
/** The volume of a path such as "\a", which means the root's own. */
const SAME_VOLUME = '\\';

/** Other programs would take each of these names for another entry. */
function faultIn(name: string): string | undefined {
  if (name === '' || name === '.' || name === '..') return undefined;
  const quoted = JSON.stringify(name);
  if (name.includes(':')) {
    return `on Windows, the colon in ${quoted} would name a drive's current directory or a data stream`;
  }
  if (name.includes('\0')) return 'a path cannot hold a NUL character';
  if (/[. ]$/.test(name))
    return `on Windows, a name such as ${quoted} cannot end in a dot or a space`;
  return DEVICE.test(name) ? `on Windows, ${quoted} is the name of a device` : undefined;
}

/** Windows drops "name\.." by spelling alone, whatever the name is on the disk. */
function collapse(given: string[], absolute: boolean): string[] {
  const names: string[] = [];
  for (const name of given) {
    if (name === '' || name === '.') continue;
    if (name !== '..') names.push(name);
    else if (names.length > 0 && names.at(-1) !== '..') names.pop();
    else if (!absolute) names.push(name);
  }
  // The guard reads from the end of a path whether it asks for a directory, or names none.
  const last = given.findLast(Boolean);
  if (last === '.' || (last === '..' && names.at(-1) !== '..')) names.push('.');
  if (given.at(-1) === '') names.push('');
  return names;
}

function parse(given: string): Spelt {
  const path = given.replaceAll('/', '\\');
  const [prefix = '', drive, server, share] = VOLUME.exec(path) ?? [];
  const rooted = path.startsWith('\\') ? SAME_VOLUME : undefined;
  const volume = drive ?? (server === undefined ? rooted : `\\\\${server}\\${share}`);
  const absolute = volume !== undefined;
  const names = collapse(path.slice(prefix.length).split('\\'), absolute);
  const spelt: Spelt = { absolute, names: absolute ? [volume, ...names] : names };
  const faulty = names.find(faultIn);
  if (faulty) return { ...spelt, invalid: faultIn(faulty) };
  if (!names.some((name) => FORBIDDEN.test(name))) return spelt;
  const invalid = 'on Windows, a name cannot hold < > " | ? * or a control character';
  return { ...spelt, invalid, mayLookUp: true };
}

export const windows: Spelling = {
  parse,
  isClean: (path) =>
    !/[\\\ud800-\udfff]/.test(path) &&
    !FORBIDDEN.test(path) &&
    path.split('/').every((name) => !/^\.{0,2}$/.test(name) && !faultIn(name)),
  isSameAncestor: (name, known) =>
    name === SAME_VOLUME
      ? /^\\\\|:$/.test(known ?? '')
      : name !== undefined && name.toLowerCase() === known?.toLowerCase(),
};
