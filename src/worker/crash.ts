// Listening for a Node worker's error stops Node from throwing it. So we throw one that reaches nobody.

const unreported = new Set<unknown>();

function throwUnreported(): void {
  for (const error of unreported) {
    reportCrash(error);
    throw error;
  }
}

const host = globalThis as { process?: Record<'on' | 'off', (event: string, listener: () => void) => void> };

/** Keeps a worker's uncaught error, to be thrown when this thread has nothing left to do. */
export function holdCrash(error: unknown): void {
  if (unreported.size === 0) host.process?.on('beforeExit', throwUnreported);
  unreported.add(error);
}

/** Records that the caller is being given this error. Returns whether it was still held. */
export function reportCrash(error: unknown): boolean {
  if (!unreported.delete(error)) return false;
  if (unreported.size === 0) host.process?.off('beforeExit', throwUnreported);
  return true;
}
