import { setImmediate } from 'node:timers/promises';

const BUSY_MS = 20;

/** Await the result between steps of synchronous work: it gives the event loop a turn now and then, and heeds `signal`. */
export function pacer(signal: AbortSignal | undefined): () => Promise<void> {
  let lastTurn = performance.now();
  return async () => {
    if (performance.now() - lastTurn > BUSY_MS) {
      await setImmediate();
      lastTurn = performance.now();
    }
    signal?.throwIfAborted();
  };
}
