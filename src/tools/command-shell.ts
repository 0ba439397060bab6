// Carries a shell's directory, variables and functions from one command to the next. Each command
// has a shell of its own, so that one which hangs or exits takes nothing with it.
import { mountOf } from '../sandbox/host.js';

// Variables that bash sets by itself, or does not let anyone set.
const SHELLS_OWN = [
  ...['_', 'BASH', 'BASH_[A-DF-Z]*', 'BASH_EXECUTION_STRING', 'BASHOPTS', 'BASHPID', 'COMP_*'],
  ...['DIRSTACK', 'EPOCH*', 'EUID', 'FUNCNAME', 'GROUPS', 'HISTCMD', 'IFS', 'LINENO', 'OPT[IE]??'],
  ...['PIPESTATUS', 'PPID', 'PS4', 'PWD', 'RANDOM', 'SECONDS', 'SHELLOPTS', 'SHLVL', 'SRANDOM'],
  ...['UID', '__rg_*'],
].join('|');

// "${!a@}" lists the names that start with "a" without starting a process.
const ALL_NAMES = [...'_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ']
  .map((letter) => `\${!${letter}@}`)
  .join(' ');

// The bash of macOS needs a pattern's opening parenthesis inside $( ).
const eachVariable = (action: string): string =>
  `for __rg_name in ${ALL_NAMES}; do case $__rg_name in (${SHELLS_OWN}) ;; (*) ${action} $__rg_name;; esac; done`;

const DIALECTS = {
  bash: {
    // Debian's bash reads .bashrc when its input is a socket.
    flags: ['--norc'],
    load: `IFS= read -rd '' __rg_old <"$__rg_file"; ${eachVariable('unset')}`,
    list: `${eachVariable('declare -p')}; declare -f`,
  },
  sh: { flags: [], load: '__rg_old=$(cat "$__rg_file")', list: 'export -p' },
};

export interface ShellCall {
  /** It starts where it is told to, and not where the last command ended. */
  hasOwnDirectory: boolean;
  /** What it changes is not kept. */
  isBackground: boolean;
}

export class Shell {
  readonly path = ['/bin/bash', '/usr/bin/bash'].find((it) => mountOf(it, 'read')) ?? '/bin/sh';
  readonly name = this.path === '/bin/sh' ? 'sh' : 'bash';
  // Several tool sets can share a sandbox.
  readonly #file = `.rootguard-shell-${crypto.randomUUID()}`;

  /** The script is one line, so that line numbers in the shell's messages are the command's. */
  argumentsFor(command: string, { hasOwnDirectory, isBackground }: ShellCall): string[] {
    const { flags, load, list } = DIALECTS[this.name];
    const gone = 'echo "[$__rg_at is gone, so this starts in $PWD.]"';
    // Replacing a file makes ext4 write it out at once, so only a change is saved.
    const save = [
      '__rg_status=$?; set +aefux; [ -z "$__rg_saved" ] || return $__rg_status',
      '__rg_saved=1; unset IFS',
      '[ "$PWD" = "$__rg_start" ] || printf %s "$PWD" >"$__rg_file.cwd"',
      `__rg_new=$(${list})`,
      `[ "$__rg_new" = "$__rg_old" ] || { printf %s "$__rg_new" >"$__rg_file.$$" && command -p mv -f "$__rg_file.$$" "$__rg_file"; }`,
      'return $__rg_status',
    ].join('; ');
    const script = [
      // One pipe keeps the two streams in their order.
      'exec 2>&1',
      `__rg_file=\${TMPDIR:-/tmp}/${this.#file}`,
      `if [ -f "$__rg_file" ]; then ${load}; eval "$__rg_old"; fi 2>/dev/null`,
      '[ ! -f "$__rg_file.cwd" ] || IFS= read -r __rg_at <"$__rg_file.cwd"',
      ...(hasOwnDirectory
        ? []
        : [`[ -z "$__rg_at" ] || cd "$__rg_at" 2>/dev/null || { ${gone}; : >"$__rg_file.cwd"; }`]),
      '__rg_start=$PWD',
      `__rg_save() { ${isBackground ? 'return' : save}; }`,
      `trap '{ __rg_save; } 2>/dev/null' EXIT`,
      'eval "shift; $1"',
      // The command may have replaced the trap.
      '{ __rg_save; } 2>/dev/null',
    ];
    return [...flags, '-c', script.join('; '), this.name, command];
  }
}
