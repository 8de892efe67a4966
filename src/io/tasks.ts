// Running asynchronous work a few pieces at a time, and stopping it.
import { orAbort } from '../codec/puller.js';
import { isEdge } from '../edge.js';

/** At the edge: for the signal that `runEach` gave a piece of work, a key for the outermost call that it is part of. */
const callOf = /* @__PURE__ */ new WeakMap<AbortSignal, object>();

/** Calls `stop` when the signal aborts. The result undoes that, so that a long-lived signal gathers no listeners. */
export function onAbort(signal: AbortSignal | undefined, stop: () => void): () => void {
  if (signal?.aborted) stop();
  else signal?.addEventListener('abort', stop);
  return () => signal?.removeEventListener('abort', stop);
}

/** Waits, unless the signal aborts first. */
export async function pause(milliseconds: number, signal: AbortSignal | undefined): Promise<void> {
  let timer: ReturnType<typeof setTimeout> | undefined;
  try {
    await orAbort(new Promise((resolve) => (timer = setTimeout(resolve, milliseconds))), signal);
  } finally {
    clearTimeout(timer);
  }
}

/** Lets `count` pieces of work run at once; the others wait their turn. */
export class Slots {
  #free: number;
  readonly #waiting = new Set<() => void>();

  constructor(count: number) {
    this.#free = count;
  }

  async run<T>(work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    signal?.throwIfAborted();
    if (this.#free > 0) this.#free--;
    else await this.#turn(signal);
    try {
      signal?.throwIfAborted();
      return await work();
    } finally {
      const [next] = this.#waiting;
      if (this.#waiting.delete(next)) next();
      else this.#free++;
    }
  }

  #turn(signal: AbortSignal | undefined): Promise<void> {
    let forget: () => void;
    const turn = new Promise<void>((resolve, reject) => {
      this.#waiting.add(resolve);
      forget = onAbort(signal, () => this.#waiting.delete(resolve) && reject(signal?.reason));
    });
    return turn.finally(() => forget());
  }
}

/**
 * Runs work in slots, for a store or a file, which may outlive a request. At the edge each call has its own: workerd cancels a
 * request that waits for another's work, and the slots of a cancelled request would never come back.
 */
export function storeSlots(count: number): Slots['run'] {
  const shared = new Slots(count);
  const byCall = new WeakMap<object, Slots>();
  return (work, signal) => {
    if (!isEdge()) return shared.run(work, signal);
    const call = (signal && callOf.get(signal)) ?? {};
    const slots = byCall.get(call) ?? new Slots(count);
    byCall.set(call, slots);
    return slots.run(work, signal);
  };
}

/**
 * Runs `work` on each item, `width` at a time; an item is asked for only when there is room for it.
 * The first failure aborts the rest, and is thrown once they have all stopped, so that nothing goes on afterwards.
 */
export async function runEach<T>(
  items: Iterable<T> | AsyncIterable<T>,
  { width, signal }: { width: number; signal?: AbortSignal },
  work: (item: T, signal: AbortSignal) => Promise<unknown>,
): Promise<void> {
  const iterator = Symbol.asyncIterator in items ? items[Symbol.asyncIterator]() : items[Symbol.iterator]();
  const running = new Map<AbortController, Promise<unknown>>();
  const all = new AbortController();
  const call = isEdge() && ((signal && callOf.get(signal)) ?? all);
  let failure: { error: unknown } | undefined;
  let wake: (() => void) | undefined;
  const stop = (error: unknown) => {
    failure ??= { error };
    for (const controller of [all, ...running.keys()]) controller.abort(failure.error);
  };
  const forget = onAbort(signal, () => stop(signal?.reason));
  try {
    while (!failure) {
      const next = await orAbort(Promise.resolve(iterator.next()), all.signal);
      if (next.done || failure) break;
      const own = new AbortController();
      if (call) callOf.set(own.signal, call);
      const finish = () => {
        running.delete(own);
        wake?.();
      };
      running.set(own, work(next.value, own.signal).catch(stop).then(finish));
      if (failure) own.abort();
      if (running.size >= width) await new Promise<void>((resolve) => (wake = resolve));
    }
  } catch (error) {
    stop(error);
  }
  await Promise.all(running.values());
  forget();
  if (!failure) return;
  // Not awaited: the producer may be stuck on its next item.
  Promise.resolve(iterator.return?.()).catch(() => {});
  throw failure.error;
}
