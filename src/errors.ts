/** What went wrong, grouped by what the caller can do about it. Codes are stable; messages are not. */
export type ErrorCode =
  /** The call is wrong: a bad option, name, shape, dtype or value. */
  | 'INVALID_ARGUMENT'
  /** Bytes from outside break the rules of their format. */
  | 'BAD_DATA'
  /** Bytes from outside end too early, or their writer never finished. */
  | 'TRUNCATED'
  /** The data is well formed, but this library or the target format cannot hold it. */
  | 'UNSUPPORTED'
  | 'CHECKSUM_MISMATCH'
  | 'LIMIT_EXCEEDED'
  /** A view was demanded with `copy: 'never'` where only a copy is possible. */
  | 'COPY_REQUIRED'
  /** A cast met a value that the integer type cannot hold. */
  | 'CAST_OVERFLOW'
  | 'NOT_FOUND'
  | 'ALREADY_EXISTS'
  /** A Batch was used after its release. */
  | 'RELEASED'
  /** A channel, dataset or file was used after it closed, or its peer is gone. */
  | 'CLOSED'
  /** A stored object changed while it was being read. */
  | 'CHANGED'
  /** The disk or the network failed; `cause` holds the original error where there is one. */
  | 'IO'
  /** This runtime has no WASM SIMD, or refuses to compile. */
  | 'WASM_UNAVAILABLE';

/** The error that the library throws. Go by its `code`, not by its message. */
export class TensorwireError extends Error {
  override readonly name = 'TensorwireError';
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
  }
}

/** Throws a TensorwireError. */
export function fail(code: ErrorCode, message: string, cause?: unknown): never {
  throw new TensorwireError(code, message, cause === undefined ? undefined : { cause });
}

/** The same error, led by the place where it happened. Other errors pass unchanged. */
export function withContext(error: unknown, place: string): unknown {
  if (!(error instanceof TensorwireError)) return error;
  return new TensorwireError(error.code, `${place}: ${error.message}`, { cause: error.cause ?? error });
}

/** Runs `work`, and leads its error with the place where it happened. */
export function within<T>(place: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw withContext(error, place);
  }
}

const QUOTED_LENGTH = 120;

/** Text from a user or a file, made short and safe to print on a terminal. */
export function quote(text: string): string {
  const short = text.length > QUOTED_LENGTH ? `${text.slice(0, QUOTED_LENGTH)}…` : text;
  return JSON.stringify(short).replace(
    /[\u007f-\u009f\u2028-\u202e\u2066-\u2069]/g,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** Names a value for the "got …" half of a message. */
export function describeValue(value: unknown): string {
  if (typeof value === 'string') return quote(value);
  if (typeof value === 'bigint') return `${value}n`;
  if (typeof value === 'function') return 'a function';
  if (typeof value !== 'object' || value === null) return String(value);
  const kind = Object.prototype.toString.call(value).slice(8, -1);
  return `${/^[AEIO]/.test(kind) ? 'an' : 'a'} ${kind}`;
}

/** Checks an option that takes one of a few words. The first is the default. */
export function oneOf<const T extends string>(option: string, value: unknown, choices: readonly [T, ...T[]]): T {
  if (value === undefined) return choices[0];
  if (choices.includes(value as T)) return value as T;
  return fail('INVALID_ARGUMENT', `${option} must be one of ${choices.join(', ')}; got ${describeValue(value)}`);
}

/** Checks an option that is a count or a size. */
export function wholeNumber(option: string, value: unknown, least = 0): number {
  if (Number.isSafeInteger(value) && (value as number) >= least) return value as number;
  return fail('INVALID_ARGUMENT', `${option} must be a whole number of ${least} or more; got ${describeValue(value)}`);
}

/** Checks the `signal` option, which is easily given the AbortController itself. */
export function checkSignal(signal: AbortSignal | undefined): AbortSignal | undefined {
  if (signal == null || typeof signal.throwIfAborted === 'function') return signal;
  return fail('INVALID_ARGUMENT', `signal must be an AbortSignal; got ${describeValue(signal)}`);
}
