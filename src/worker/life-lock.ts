// Browsers send no event when a worker is terminated or a page is closed, but they do free its Web Locks.

/** Messages that the peer posted just before its end may still be on their way. */
const LAST_MESSAGES_MS = 250;

const lockName = (id: string): string => `tensorwire channel ${id}`;

/** Only browsers have an origin. Locks are per origin, and need a secure context. */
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

export function watchLock(id: string, signal: AbortSignal, onFreed: () => void): void {
  navigator.locks.request(lockName(id), { signal }, () => void setTimeout(onFreed, LAST_MESSAGES_MS)).catch(() => {});
}
