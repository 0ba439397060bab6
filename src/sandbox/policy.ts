import type { Backend, Policy } from './backend.js';
import { grantedView, lastingHome } from './grants.js';
import { newScratch } from './host.js';
import { inheritedVariables, type SandboxOptions } from './options.js';
import { systemView } from './system.js';
import { toolchains } from './toolchains/index.js';
import type { Mount, View } from './view.js';

/** All that a sandbox has beside its run or root. */
export class Surroundings {
  readonly scratch = newScratch();
  readonly network: Policy['network'];
  readonly #options: SandboxOptions;
  readonly #hidden: readonly string[];
  readonly #untrusted: readonly string[];
  readonly #granted: View;
  readonly #home: string;
  readonly #tmp: string;

  /** No toolchain is taken from `sources`, since a command can have a say in what they hold. */
  constructor(
    options: SandboxOptions,
    backend: Backend,
    hidden: readonly string[],
    sources: readonly string[],
  ) {
    if (Array.isArray(options.network)) this.network = 'proxy';
    else this.network = options.network ? 'all' : 'none';
    this.#options = options;
    this.#hidden = hidden;
    this.#untrusted = [...hidden, ...sources];
    this.#granted = grantedView(options, hidden);
    this.#tmp = backend.hasMounts ? '/tmp' : `${this.scratch}/tmp`;
    this.#home =
      options.home === undefined ? `${this.scratch}/home` : lastingHome(options.home, hidden);
  }

  /** Where the proxy keeps what commands load. They cannot change it. */
  get proxyDirectory(): string {
    return `${this.scratch}/proxy`;
  }

  /** The real paths of the directories here that commands can change. */
  get writable(): string[] {
    const granted = this.#granted.mounts.filter((it) => it.access === 'write' && it.isDirectory);
    const home = this.#options.home === undefined ? [] : [this.#home];
    return [this.scratch, ...home, ...granted.map(({ path }) => path)];
  }

  /** Later mounts win, so nothing that is granted uncovers what is hidden. */
  viewWith(own: Mount[]): View {
    const views = [systemView(), this.#toolchains() ?? { mounts: [], aliases: [] }, this.#granted];
    const mounts: Mount[] = [
      ...views.flatMap((view) => view.mounts),
      ...this.#hidden.map((path): Mount => ({ path, access: 'none', isDirectory: true })),
      ...own,
      { path: this.#home, access: 'write', isDirectory: true },
    ];
    if (this.network === 'proxy')
      mounts.push({ path: this.proxyDirectory, access: 'read', isDirectory: true });
    return { mounts, aliases: views.flatMap((view) => view.aliases) };
  }

  variables(proxyPort: number | undefined): [name: string, value: string][] {
    return [
      ...inheritedVariables(),
      ...Object.entries({ HOME: this.#home, TMPDIR: this.#tmp }),
      // Without mounts, git finds that its system-wide settings are there, and dies when it cannot read them.
      ...Object.entries(this.#tmp === '/tmp' ? {} : { GIT_CONFIG_NOSYSTEM: '1' }),
      // tar takes it that root can give files away, and fails when it cannot.
      ...Object.entries(process.geteuid?.() === 0 ? { TAR_OPTIONS: '--no-same-owner' } : {}),
      ...Object.entries(this.#toolchains()?.env(this.#home, this.#tmp, proxyPort) ?? {}),
    ];
  }

  #toolchains(): ReturnType<typeof toolchains> | undefined {
    return this.#options.toolchains === false ? undefined : toolchains(this.#untrusted);
  }
}
