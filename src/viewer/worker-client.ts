// The page's side of the calls to its worker.
import type { Calls, Failure, Reply } from './protocol.js';

export type Call = <K extends keyof Calls>(method: K, ...args: Parameters<Calls[K]>) => ReturnType<Calls[K]>;

/** Starts the worker. A call rejects with a Failure. */
export function startWorker(onProgress: (share: number) => void): Call {
  const worker = new Worker('worker.js', { type: 'module' });
  const waiting = new Map<number, { resolve(result: unknown): void; reject(failure: Failure): void }>();
  let lastId = 0;
  let broken: Failure | undefined;
  worker.onmessage = ({ data }: MessageEvent<Reply>) => {
    if ('progress' in data) return onProgress(data.progress);
    const caller = waiting.get(data.id);
    waiting.delete(data.id);
    if ('failure' in data) caller?.reject(data.failure);
    else caller?.resolve(data.result);
  };
  worker.onerror = () => {
    broken = { code: undefined, message: 'The decoder has stopped. Reload the page to start it again.' };
    for (const { reject } of waiting.values()) reject(broken);
  };
  const call = (method: keyof Calls, ...args: unknown[]): Promise<unknown> =>
    new Promise((resolve, reject) => {
      if (broken) return reject(broken);
      waiting.set(++lastId, { resolve, reject });
      worker.postMessage({ id: lastId, method, args });
    });
  return call as Call;
}
