// The errors that Node raises for bad arguments, with its codes and wording.

const { inspect } = process.getBuiltinModule('node:util');

/** An error as Node's own: the code shows in its text and stack, but not in its name. */
export function coded<E extends Error>(
  Kind: new (message: string) => E,
  code: string,
  message: string,
): E & { code: string } {
  const error = Object.assign(new Kind(message), { code });
  const text = `${error.name} [${code}]: ${message}`;
  error.stack = error.stack?.replace(`${error.name}: ${message}`, () => text);
  return Object.defineProperty(error, 'toString', {
    value: () => text,
    writable: true,
    configurable: true,
  });
}

function subject(name: string): string {
  return `"${name}" ${name.includes('.') ? 'property' : 'argument'}`;
}

function describe(value: unknown): string {
  if (value === null || value === undefined) return String(value);
  if (typeof value === 'function') return `function ${value.name}`;
  if (typeof value === 'object') {
    const name = value.constructor?.name;
    return name ? `an instance of ${name}` : inspect(value, { depth: -1 });
  }
  const shown = typeof value === 'string' && value.length > 28 ? `${value.slice(0, 25)}...` : value;
  return `type ${typeof value} (${inspect(shown)})`;
}

/** `wanted` completes "must be …". */
export function wrongType(name: string, wanted: string, value: unknown): TypeError {
  return coded(
    TypeError,
    'ERR_INVALID_ARG_TYPE',
    `The ${subject(name)} must be ${wanted}. Received ${describe(value)}`,
  );
}

export function wrongValue(name: string, value: unknown, reason = 'is invalid'): TypeError {
  const shown = inspect(value);
  const kind = name.includes('.') ? 'property' : 'argument';
  const received = shown.length > 128 ? `${shown.slice(0, 128)}...` : shown;
  return coded(
    TypeError,
    'ERR_INVALID_ARG_VALUE',
    `The ${kind} '${name}' ${reason}. Received ${received}`,
  );
}

export function outOfRange(name: string, wanted: string, value: number): RangeError {
  const grouped = Number.isInteger(value) && Math.abs(value) > 2 ** 32;
  const shown = inspect(value, { numericSeparator: grouped });
  return coded(
    RangeError,
    'ERR_OUT_OF_RANGE',
    `The value of "${name}" is out of range. It must be ${wanted}. Received ${shown}`,
  );
}

export function abortError(signal: AbortSignal): Error {
  const error = new Error('The operation was aborted', { cause: signal.reason });
  return Object.assign(error, { code: 'ABORT_ERR', name: 'AbortError' });
}

/** One of Node's ERR_FS_* errors, which wrap a system error's code. */
export function fsError(
  code: string,
  title: string,
  info: { code: string; message: string; path: string; syscall: string },
): Error {
  const { errno: numbers } = process.getBuiltinModule('node:os').constants;
  const errno = numbers[info.code as keyof typeof numbers];
  const error = coded(
    Error,
    code,
    `${title}: ${info.syscall} returned ${info.code} (${info.message}) ${info.path}`,
  );
  Object.defineProperty(error, 'name', {
    value: 'SystemError',
    writable: true,
    configurable: true,
  });
  return Object.assign(error, {
    info: { ...info, errno },
    errno,
    syscall: info.syscall,
    path: info.path,
  });
}
