import { EventEmitter } from 'node:events';
import { TensorwireError } from '../errors.js';

function leaveOnStream(): void {}

/**
 * Keeps a stream's `error` event from ending the process, for the rest of the stream's life: it may come before the
 * first read, or between a request and its answer. The stream keeps the error, and the next read or write throws it.
 */
export function holdErrors(stream: unknown): void {
  if (!(stream instanceof EventEmitter) || stream.listeners('error').includes(leaveOnStream)) return;
  stream.on('error', leaveOnStream);
}

/** A stream's own error as ours. */
export function streamError(action: 'reading' | 'writing', cause: unknown): TensorwireError {
  return new TensorwireError('IO', `${action} the stream failed: ${(cause as Error).message ?? cause}`, { cause });
}
