// Watches the commands of one or more sandboxes, and ends them when they pass a limit.
import { host } from '../host.js';
import { Cgroup } from './cgroup.js';
import { Quota, Reserve, roomIn, volumesOf } from './disk.js';
import type { LimitName, Limits } from './options.js';
import {
  Descendants,
  exactMemory,
  type ProcessUsage,
  processesInGroups,
  unnamedFiles,
} from './processes.js';

/** A sandbox, for as long as it may have processes. */
export interface Member {
  /** The real paths of its own writable directories, such as its home. */
  directories: readonly string[];
  /** Its launcher. On macOS, the leaders of its commands' process groups. */
  pids(): number[];
  /** Kills its commands. It may settle when they have ended. */
  end(limit: LimitName): unknown;
}

export interface Membership {
  /** The cgroup that the launcher has to enter before it starts anything, if there is one. */
  cgroup: string | undefined;
  /** For when a command has ended, as it may have passed a limit since the last look. */
  check(): Promise<void>;
  leave(): void;
}

type Volumes = ReturnType<typeof volumesOf>;

const isLinux = process.platform === 'linux';
// Asking `ps` costs a process each time.
const SHORTEST_MS = isLinux ? 20 : 250;
const LONGEST_MS = 1000;
const FASTEST_DISK_BYTES_PER_MS = 4e6;
const UNNAMED_FILES_MS = 200;

export class Limiter {
  readonly #limits: Limits;
  readonly #directories: readonly string[];
  readonly #members = new Map<Member, Volumes>();
  #volumes: Volumes | undefined;
  #descendants = new Descendants();
  #cgroup: Cgroup | undefined;
  #quota: Quota | undefined;
  #reserve = new Reserve(0);
  #room = 0;
  #inMemoryFiles = { bytes: 0, at: -Infinity };
  #timer: NodeJS.Timeout | undefined;
  #looking: Promise<void> = Promise.resolve();
  #next: Promise<void> | undefined;

  /** `directories` are the real paths of what all the commands can change. */
  constructor(limits: Limits | undefined, directories: readonly string[]) {
    this.#limits = { ...limits };
    this.#directories = directories;
  }

  /** Call it before the sandbox's first command starts. */
  join(member: Member): Membership {
    const { disk, memory, processes } = this.#limits;
    if (disk) this.#quota ??= new Quota(disk);
    this.#quota?.include([...this.#directories, ...member.directories]);
    if (isLinux && (memory || processes)) this.#cgroup ??= host().sync(Cgroup.create(this.#limits));
    this.#volumes ??= volumesOf(this.#directories);
    this.#members.set(member, volumesOf(member.directories));
    if (this.#members.size === 1) {
      this.#descendants = new Descendants();
      this.#room = this.#measureRoom();
      this.#reserve = new Reserve(this.#room);
      this.#schedule();
    }
    return {
      cgroup: this.#cgroup?.path,
      check: () => {
        this.#quota?.doubt();
        return this.#check();
      },
      leave: () => {
        if (!this.#members.delete(member) || this.#members.size > 0) return;
        clearTimeout(this.#timer);
        if (this.#cgroup) host().sync(this.#cgroup.remove());
        this.#cgroup = undefined;
      },
    };
  }

  /** Settles after a look that began no earlier than this call. */
  #check(): Promise<void> {
    this.#next ??= this.#looking.then(() => {
      this.#next = undefined;
      this.#looking = this.#look();
      return this.#looking;
    });
    return this.#next;
  }

  #allDirectories(): string[] {
    const own = [...this.#members.keys()].flatMap(({ directories }) => directories);
    return [...new Set([...this.#directories, ...own])];
  }

  /** One question for each volume, however many sandboxes there are. */
  #measureRoom(): number {
    const volumes = new Map([...this.#members.values(), this.#volumes ?? []].flat());
    return roomIn([...volumes.values()]);
  }

  #schedule(): void {
    clearTimeout(this.#timer);
    if (this.#members.size === 0) return;
    const hasLimit = Object.values(this.#limits).some(Boolean);
    const untilFull = hasLimit ? 0 : this.#room / FASTEST_DISK_BYTES_PER_MS;
    const delay = Math.min(Math.max(untilFull, SHORTEST_MS), LONGEST_MS);
    this.#timer = setTimeout(() => this.#check(), delay).unref();
  }

  async #look(): Promise<void> {
    try {
      const limit = this.#members.size > 0 && (await this.#passed());
      if (!limit) return;
      await Promise.all([...this.#members.keys()].map((member) => member.end(limit)));
      // What the kernel enforced while they were ending must not be held against the next commands.
      if (this.#cgroup) await host().async(this.#cgroup.enforced());
      this.#inMemoryFiles.bytes = 0;
      if (limit === 'disk') await this.#quota?.pardon(this.#allDirectories(), this.#measureRoom());
    } catch {
      // A look can fail for want of descriptors or memory, and the next one tries again.
    } finally {
      this.#schedule();
    }
  }

  #processes(): Promise<ProcessUsage[]> {
    const pids = [...this.#members.keys()].flatMap((member) => member.pids());
    return isLinux ? host().async(this.#descendants.list(pids)) : processesInGroups(pids);
  }

  async #passed(): Promise<LimitName | undefined> {
    const { memory, processes } = this.#limits;
    const enforced = this.#cgroup && (await host().async(this.#cgroup.enforced()));
    if (enforced) return enforced;
    if (memory || processes) {
      const running = await this.#processes();
      if (processes && running.length > processes) return 'processes';
      if (memory && (await this.#holdMore(running, memory))) return 'memory';
    }
    const directories = this.#allDirectories();
    this.#room = this.#measureRoom();
    const unnamed = async (): Promise<number> => (await unnamedFiles(await this.#processes())).disk;
    if (await this.#quota?.isPassed(directories, this.#room, unnamed)) return 'disk';
    return (await this.#reserve.isTaken(directories, this.#room, unnamed)) ? 'disk' : undefined;
  }

  async #holdMore(running: ProcessUsage[], limit: number): Promise<boolean> {
    if (performance.now() - this.#inMemoryFiles.at > UNNAMED_FILES_MS)
      this.#inMemoryFiles = { bytes: (await unnamedFiles(running)).memory, at: performance.now() };
    const inFiles = this.#inMemoryFiles.bytes;
    if (running.reduce((sum, { memory }) => sum + memory, inFiles) <= limit) return false;
    return !isLinux || (await host().async(exactMemory(running, inFiles))) > limit;
  }
}
