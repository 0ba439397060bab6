// A view as a Seatbelt profile. Nothing here touches the machine.
import { ancestorsOf, type View } from './view.js';

interface Profile {
  text: string;
  /** The paths, as `NAME=path`. They are parameters so that no name is ever read as code. */
  parameters: string[];
}

// "deny default" does not cover process-info. That, or all of sysctl-read, would give away the
// environment of any process of this user.
const BASE = `(version 1)
(deny default)
(deny process-info* file-link)
(allow process-fork process-exec)
(allow signal (target same-sandbox))
(allow process-info* (target same-sandbox))
(allow sysctl-read
  (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name "kern.argmax") (sysctl-name "kern.boottime") (sysctl-name "kern.hostname")
  (sysctl-name "kern.maxfilesperproc") (sysctl-name "kern.ngroups") (sysctl-name "kern.usrstack64")
  (sysctl-name "kern.secure_kernel") (sysctl-name "kern.version") (sysctl-name "vm.loadavg")
  (sysctl-name "sysctl.proc_translated"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow ipc-posix-sem)
(allow system-socket (socket-domain AF_UNIX))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
(allow file-read-metadata
  (literal "/etc") (literal "/tmp") (literal "/var") (literal "/dev")
  (literal "/dev/stdin") (literal "/dev/stdout") (literal "/dev/stderr"))`;

// The kernel gives a sandbox an extension for each terminal that it opens itself.
const TERMINALS = `(allow pseudo-tty)
(allow file-read* file-write* file-ioctl (literal "/dev/ptmx") (literal "/dev/tty"))
(allow file-ioctl (regex #"^/dev/ttys[0-9]+$"))
(allow file-read* file-write*
  (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))`;

// Apple's bash, which is /bin/sh too, ignores $TMPDIR for here-documents. It asks whether it may
// write to /var/tmp, and unlinks its file there as soon as it has opened it.
const HERE_DOCUMENTS = `(allow file-read-metadata file-write-data (literal "/private/var/tmp"))
(allow file-read* file-write*
  (require-all (regex #"^/private/var/tmp/sh-thd-[0-9]+$") (vnode-type REGULAR-FILE)))`;

// F_MAKECOMPRESSED and F_TRANSFEREXTENTS change a file through a descriptor for reading, even under
// "deny default". TIOCSTI types into a terminal.
const LAST = `(deny system-fcntl (fcntl-command 80 110))
(deny file-ioctl (ioctl-command 2147578994))`;

const NETWORK = `(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip "*:*"))
(allow system-socket)
(allow sysctl-read (sysctl-name-prefix "net.routetable."))
(allow mach-lookup
  (global-name "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.networkd") (global-name "com.apple.trustd.agent"))`;

/**
 * `view` is arranged, parents first, and in a profile the last rule that matches decides. A number
 * as `network` is the port of a proxy on loopback.
 */
export function profileOf({ mounts, aliases }: View, network: boolean | number): Profile {
  const names = new Map<string, string>();
  const parameter = (path: string): string => {
    if (!names.has(path)) names.set(path, `P${names.size}`);
    return `(param "${names.get(path)}")`;
  };

  const rules = [BASE, TERMINALS, HERE_DOCUMENTS];
  if (network === true) rules.push(NETWORK);
  if (typeof network === 'number')
    rules.push(`(allow network-outbound (remote ip "localhost:${network}"))`);
  for (const { path, access } of mounts) {
    const tree = `(subpath ${parameter(path)})`;
    const itself = `(literal ${parameter(path)})`;
    const reading = access === 'read' || access === 'write' ? 'allow' : 'deny';
    const writing = access === 'write' ? 'allow' : 'deny';
    rules.push(`(${reading} file-read* file-map-executable ${tree})`);
    rules.push(`(${writing} file-write* file-link ${tree})`);
    // To Seatbelt, a socket with a path is part of the network.
    rules.push(`(${writing} network-bind network-inbound (local unix-socket ${tree}))`);
    rules.push(`(${reading} network-outbound (remote unix-socket ${tree}))`);
    if (access === 'names') rules.push(`(allow file-read* ${itself})`);
  }
  // Renaming a directory takes what is protected in it out from under its rule.
  for (const { path, access } of mounts) {
    if (access === 'write') rules.push(`(deny file-write-unlink (literal ${parameter(path)}))`);
  }
  // Programs resolve a path one name at a time.
  const ways = [
    ...mounts.flatMap(({ path, access }) => (access === 'none' ? [] : ancestorsOf(path))),
    ...aliases.flatMap(({ path }) => [path, ...ancestorsOf(path)]),
  ];
  for (const path of new Set(ways))
    rules.push(`(allow file-read-metadata (literal ${parameter(path)}))`);

  return {
    text: [...rules, LAST].join('\n'),
    parameters: [...names].map(([path, name]) => `${name}=${path}`),
  };
}

/** The start of a command line that runs its rest under the profile. */
export function commandLine({ text, parameters }: Profile): string[] {
  return ['/usr/bin/sandbox-exec', '-p', text, ...parameters.flatMap((each) => ['-D', each])];
}
