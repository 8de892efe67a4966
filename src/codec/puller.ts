import { checkSignal, describeValue, fail } from '../errors.js';

/** Any source of items that can be asked for one at a time. */
export type Pullable<T> = ReadableStream<T> | AsyncIterable<T> | Iterable<T>;

function iteratorOf<T>(source: Pullable<T>): AsyncIterator<T> {
  if (typeof (source as ReadableStream<T> | undefined)?.getReader === 'function') {
    if ((source as ReadableStream<T>).locked) fail('INVALID_ARGUMENT', 'the stream is locked to another reader');
    // A reader, because not every runtime can iterate a stream, and because its cancel ends a pending read.
    const reader = (source as ReadableStream<T>).getReader();
    return {
      next: () => reader.read() as Promise<IteratorResult<T>>,
      // Not awaited: on a branch of a tee, such as a cloned Response's body, it waits for the other branch.
      return: async (reason) => ({ done: true, value: void reader.cancel(reason).catch(() => {}) }),
    };
  }
  if (typeof source === 'object' && source !== null) {
    if (Symbol.asyncIterator in source) return source[Symbol.asyncIterator]();
    if (Symbol.iterator in source) {
      return (async function* () {
        yield* source;
      })();
    }
  }
  return fail('INVALID_ARGUMENT', `expected a ReadableStream or an iterable; got ${describeValue(source)}`);
}

/** Takes items from any source, one at a time, without letting a source that stalls hold up an abort. */
export class Puller<T> {
  readonly #iterator: AsyncIterator<T>;
  readonly #signal: AbortSignal | undefined;
  #pending = false;
  #ended = false;

  constructor(source: Pullable<T>, signal: AbortSignal | undefined) {
    this.#signal = checkSignal(signal);
    this.#iterator = iteratorOf(source);
  }

  async next(): Promise<IteratorResult<T>> {
    this.#signal?.throwIfAborted();
    this.#pending = true;
    const result = await orAbort(this.#iterator.next(), this.#signal);
    this.#pending = false;
    this.#ended ||= result.done === true;
    return result;
  }

  /** Ends the source early. A generator that is busy ends only at its next yield, so that is not awaited. */
  async stop(reason?: unknown): Promise<void> {
    if (this.#ended) return;
    this.#ended = true;
    // A failure to clean up must not hide the reason for stopping.
    const stopping = Promise.resolve(this.#iterator.return?.(reason)).catch(() => {});
    if (!this.#pending) await stopping;
  }
}

/** The promise's outcome, or the signal's reason if that comes first. */
export function orAbort<T>(promise: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return promise;
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    Promise.resolve(promise)
      .then(resolve, reject)
      .finally(() => signal.removeEventListener('abort', abort));
  });
}
