// The two back ends for Linux. Both are the launcher's, in native/launcher/.
import { type Backend, type Policy, unavailable } from '../backend.js';
import { newScratch } from '../host.js';
import { withRulesAsMounts } from '../rules-as-mounts.js';
import { systemView } from '../system.js';
import { arrange, type Mount, type View } from '../view.js';
import { type Launch, LauncherSession } from './session.js';

interface Kind extends Pick<Backend, 'hasMounts' | 'lacks'>, Pick<Launch, 'name' | 'fix'> {
  /** Does at once what can be refused, and gives the rest, which waits for the launcher's start. */
  viewOf(policy: Policy): () => View;
}

function backendOf({ name, fix, viewOf, ...abilities }: Kind): Backend {
  const start = (policy: Policy, toProxy: Launch['toProxy']): LauncherSession => {
    const view = viewOf(policy);
    const hasProxy = policy.network === 'proxy';
    const arranged = (): Policy => ({ ...policy, view: view() });
    return new LauncherSession({ name, fix, policy: arranged, hasProxy, toProxy });
  };
  const check = (): void => {
    const trial = { network: 'none', hardLinks: 'allow', isSingle: true } as const;
    const session = start(
      { ...trial, view: systemView(), scratch: newScratch(), cgroups: [] },
      () => {},
    );
    const argv = ['/bin/sh', '-c', ': </dev/null'];
    const descriptors = [undefined, undefined, undefined];
    const ending = session
      .run({ argv, cwd: '/', env: [], terminal: undefined, descriptors })
      .endingNow();
    session.end(true);
    if (ending && 'error' in ending) {
      if ('reason' in ending.error) throw ending.error;
      throw unavailable(`the launcher could not be started (${ending.error.message})`, fix);
    }
    if (!ending || !('code' in ending) || ending.code !== 0)
      throw unavailable(`a trial command failed under ${name}`, fix);
  };
  return { name, ...abilities, start, check };
}

const writable = (path: string, source = path): Mount => ({
  path,
  source,
  access: 'write',
  isDirectory: true,
});

export const namespaces = backendOf({
  name: 'namespaces',
  hasMounts: true,
  lacks: [],
  fix:
    'For namespaces in Docker, add --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined. ' +
    'On Ubuntu 24.04 or later, set the sysctl kernel.apparmor_restrict_unprivileged_userns to 0. Elsewhere, see that user.max_user_namespaces is above 0.',
  viewOf({ view, scratch }) {
    const expanded = withRulesAsMounts(view);
    // These come first, since a run's own directory may lie in /tmp.
    const own = [writable('/tmp', `${scratch}/tmp`), writable('/dev/shm', `${scratch}/shm`)];
    return () => {
      const { mounts, aliases } = arrange(expanded);
      return { mounts: [...own, ...mounts], aliases };
    };
  },
});

export const landlock = backendOf({
  name: 'landlock',
  hasMounts: false,
  lacks: ['a private /tmp', 'ports of its own', 'UDP on loopback', 'hiding names from stat'],
  fix: 'For landlock, use Linux 5.14 or later with "landlock" in its lsm= list, Docker 23 or later, and kernel.yama.ptrace_scope below 2. It cannot run inside gVisor or another seccomp broker.',
  viewOf({ view, scratch }) {
    const own = [writable(`${scratch}/tmp`), writable(`${scratch}/shm`)];
    return () => arrange({ mounts: [...view.mounts, ...own], aliases: [] });
  },
});
