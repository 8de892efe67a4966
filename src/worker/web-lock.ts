// Browsers send no event when a worker is terminated or a page is closed, but they do free its Web Locks.

const lockName = (id: string): string => `tensorwire channel ${id}`;

/** The origin whose locks this thread can use, if any. Only browsers have one, and only in a secure context. */
export function lockOrigin(): string | undefined {
  const { origin } = globalThis;
  return origin && origin !== 'null' && globalThis.navigator?.locks ? origin : undefined;
}

/** Holds a lock until `signal` aborts or this thread ends. */
export function holdLock(id: string, signal: AbortSignal, onHeld: () => void): void {
  const hold = (): Promise<unknown> | undefined => {
    if (signal.aborted) return undefined;
    onHeld();
    return new Promise((release) => signal.addEventListener('abort', release));
  };
  // Where locks are forbidden the channel works without them.
  navigator.locks.request(lockName(id), hold).catch(() => {});
}

/** Calls `onFreed` when the other end lets go of its lock. */
export function watchLock(id: string, signal: AbortSignal, onFreed: () => void): void {
  navigator.locks.request(lockName(id), { signal }, onFreed).catch(() => {});
}
