// Errors as they cross a port. A structured clone would drop `code`, and any name but the built-in ones.
import { describeValue, type ErrorCode, TensorwireError } from '../errors.js';

/** An error's fields, or a thrown value that is no error. */
export type PostedError =
  { name: string; message: string; code: unknown; stack: unknown; cause: PostedError | undefined } | { value: unknown };

/** A chain of causes is cut here, since it may be a cycle. */
const MAX_CAUSES = 8;

function cloneOrDescribe(value: unknown): unknown {
  try {
    return structuredClone(value);
  } catch {
    return describeValue(value);
  }
}

/** Turns anything that was thrown into data that can be posted. */
export function packError(thrown: unknown, depth = 0): PostedError {
  const { name, message, code, stack, cause } = (thrown ?? {}) as Record<string, unknown>;
  if (typeof message !== 'string' || typeof name !== 'string') return { value: cloneOrDescribe(thrown) };
  const packedCause = cause === undefined || depth === MAX_CAUSES ? undefined : packError(cause, depth + 1);
  return { name, message, code: cloneOrDescribe(code), stack: cloneOrDescribe(stack), cause: packedCause };
}

/** Rebuilds what `packError` was given. Our errors and the built-in ones keep their class. */
export function unpackError(posted: PostedError): unknown {
  if ('value' in posted) return posted.value;
  const { name, message, code, stack } = posted;
  const options = posted.cause && { cause: unpackError(posted.cause) };
  const builtIn = [TypeError, RangeError, SyntaxError, ReferenceError].find((type) => type.name === name) ?? Error;
  const isOurs = name === 'TensorwireError';
  const error = isOurs ? new TensorwireError(code as ErrorCode, message, options) : new builtIn(message, options);
  return Object.assign(error, error.name !== name && { name }, code !== undefined && { code }, stack && { stack });
}

/** A thrown value as the end of a sentence. */
export function errorText(thrown: unknown): string {
  const { name, message } = (thrown ?? {}) as Partial<Error>;
  return typeof message === 'string' ? `${name ?? 'Error'}: ${message}` : describeValue(thrown);
}
