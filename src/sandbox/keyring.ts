// No namespace hides the kernel's session keyring, where Kerberos tickets and the like are kept.

/** Audit architectures, each with the number of add_key. request_key and keyctl follow it. */
const ADD_KEY = [
  [0xc000003e, 248], // x86-64 and x32
  [0x40000003, 286], // i386
  [0xc00000b7, 217], // arm64
  [0x40000028, 309], // arm
  [0xc00000f3, 217], // riscv64
  [0xc0000015, 269], // ppc64le
  [0x80000016, 278], // s390x
] as const;

const [LOAD, AND, IF_EQUAL, IF_AT_LEAST, RETURN] = [0x20, 0x54, 0x15, 0x35, 0x06];
const [NUMBER, ARCHITECTURE] = [0, 4];
const WITHOUT_X32_BIT = 0xbfffffff;
const [ALLOW, ENOSYS] = [0x7fff0000, 0x50026];

/** A seccomp filter under which the kernel seems to have no keyrings. */
export function keyringFilter(): Buffer {
  // An instruction is an operation, its operand, and how many to skip if true and if false.
  const program = ADD_KEY.flatMap(([architecture, first]) => [
    [LOAD, ARCHITECTURE],
    [IF_EQUAL, architecture, 0, 5],
    [LOAD, NUMBER],
    [AND, WITHOUT_X32_BIT],
    [IF_AT_LEAST, first, 0, 2],
    [IF_AT_LEAST, first + 3, 1, 0],
    [RETURN, ENOSYS],
  ]);
  return Buffer.concat(
    [...program, [RETURN, ALLOW]].flatMap(([operation = 0, operand = 0, yes = 0, no = 0]) =>
      [Uint16Array.of(operation), Uint8Array.of(yes, no), Uint32Array.of(operand)].map(
        ({ buffer }) => Buffer.from(buffer),
      ),
    ),
  );
}
