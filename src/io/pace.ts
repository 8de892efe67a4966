const BUSY_MS = 20;

/** Gives a function to await between steps of long work. It lets other tasks run now and then, and heeds `signal`. */
export function pacer(signal: AbortSignal | undefined): () => Promise<void> {
  let lastTurn = performance.now();
  return async () => {
    if (performance.now() - lastTurn > BUSY_MS) {
      await new Promise((resolve) => (globalThis.setImmediate ?? setTimeout)(resolve));
      lastTurn = performance.now();
    }
    signal?.throwIfAborted();
  };
}
