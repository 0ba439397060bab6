// biome-ignore-all lint/plugin: this is the one view of node:fs that the rest of the source gets
type Fs = typeof import('node:fs');

type Pathless =
  | 'constants'
  | 'Dir'
  | 'Dirent'
  | 'ReadStream'
  | 'Stats'
  | 'Utf8Stream'
  | 'WriteStream'
  | 'fstatSync';

export type DescriptorCall =
  'fdatasync' | 'fstat' | 'fsync' | 'ftruncate' | 'read' | 'readv' | 'write' | 'writev';

/** Node's own module, typed without the calls that take a path. */
export const nodeFs = process.getBuiltinModule('node:fs') as unknown as Pick<Fs, Pathless> & {
  promises: object;
  _toUnixTimestamp(time: unknown, name: string): number;
};

/** One of Node's calls, for use on a descriptor only. It is looked up late, since packages patch them. */
export function nodeCall(
  name: DescriptorCall,
  isSync: boolean,
): (fd: number, ...args: unknown[]) => unknown {
  return Reflect.get(nodeFs, isSync ? `${name}Sync` : name);
}
