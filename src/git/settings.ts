// What a repository's configuration says, and the harmless part of it that ours are given.
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import type { Location } from './locate.js';
import { type Git, GitError } from './program.js';
import { realIfPresent } from './reading.js';

const HARMLESS =
  /^(?:user\.(?:name|email)|core\.(?:autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode|longpaths|whitespace)|extensions\.objectformat)$/;
const INCLUDE = /^include(?:if\..*)?\.path$/s;
// An included file may be a FIFO.
const PATIENCE = 20_000;
const USERS_OWN = [
  'HOME',
  'XDG_CONFIG_HOME',
  'GIT_CONFIG_GLOBAL',
  'GIT_CONFIG_SYSTEM',
  'GIT_CONFIG_NOSYSTEM',
];

export type Config = Record<string, string>;

interface Entry {
  /** The repository set it, and not the user's own files. */
  isLocal: boolean;
  file: string;
  key: string;
  value: string;
}

function expand(path: string, base: string): string {
  return resolve(base, path.replace(/^~(?=\/|$)/, homedir));
}

export class Settings {
  private constructor(
    private readonly entries: readonly Entry[],
    private readonly workTree: string,
  ) {}

  /** The one command that is run on a repository's own git directory. It starts no program. */
  static async read(git: Git, { gitDir, commonDir }: Location, workTree: string) {
    const env = Object.fromEntries(USERS_OWN.map((name) => [name, process.env[name]]));
    const args = ['config', '--list', '-z', '--show-scope', '--show-origin'];
    const fields = await git.on(gitDir, workTree).fields(args, { env, timeout: PATIENCE });
    const entries: Entry[] = [];
    for (let at = 0; at < fields.length; at += 3) {
      const [scope, origin = '', pair = ''] = fields.slice(at, at + 3);
      const [, key = '', value = 'true'] = /^([^\n]*)(?:\n(.*))?$/s.exec(pair) ?? [];
      const file = resolve(workTree, origin.replace(/^file:/, ''));
      entries.push({ isLocal: scope === 'local' || scope === 'worktree', file, key, value });
    }
    // git passes over the configuration of a repository whose extensions it does not know.
    if (!entries.some(({ isLocal }) => isLocal) && realIfPresent(join(commonDir, 'config')))
      throw new GitError('this git does not know its format. Upgrade git');
    return new Settings(entries, workTree);
  }

  #last(key: string): Entry | undefined {
    return this.entries.findLast((entry) => entry.key === key);
  }

  get(key: string): string | undefined {
    return this.#last(key)?.value;
  }

  isOn(key: string): boolean {
    return !/^(?:false|no|off|0|)$/i.test(this.get(key) ?? '');
  }

  get isPartialClone(): boolean {
    return this.entries.some(({ key }) =>
      /^extensions\.partialclone$|^remote\..*\.promisor$/s.test(key),
    );
  }

  /** With a name to commit under, if the user has set none. */
  get harmless(): Config {
    const chosen = this.entries.filter(({ key }) => HARMLESS.test(key));
    return {
      'user.name': 'rootguard',
      'user.email': 'rootguard@localhost',
      ...Object.fromEntries(chosen.map(({ key, value }) => [key, value])),
    };
  }

  /** The file of patterns that holds for all of a user's repositories, and who named it. */
  patternFile(kind: 'ignore' | 'attributes'): { path: string; isLocal: boolean } {
    const entry = this.#last(kind === 'ignore' ? 'core.excludesfile' : 'core.attributesfile');
    if (entry) return { path: expand(entry.value, this.workTree), isLocal: entry.isLocal };
    const home = process.env.XDG_CONFIG_HOME || join(homedir(), '.config');
    return { path: join(home, 'git', kind), isLocal: false };
  }

  get hooksPath(): string | undefined {
    const path = this.get('core.hookspath');
    return path && expand(path, this.workTree);
  }

  /** Every file that the configuration is read from, or would be if it existed. */
  get files(): string[] {
    const included = this.entries
      .filter(({ key }) => INCLUDE.test(key))
      .map(({ file, value }) => expand(value, dirname(file)));
    return [...new Set([...this.entries.map(({ file }) => file), ...included])];
  }
}

/** The text of a configuration file. Its keys have no subsection. */
export function configText(config: Config): string {
  let text = '';
  let open = '';
  for (const key of Object.keys(config).sort()) {
    const [section = '', name] = key.split('.');
    const value = (config[key] as string).replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n');
    text += `${section === open ? '' : `[${section}]\n`}\t${name} = "${value}"\n`;
    open = section;
  }
  return text;
}
