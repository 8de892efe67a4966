import { MessageChannel, Worker } from 'node:worker_threads';
import { onTestFinished } from 'vitest';
import { collect, stampOf } from '../support/batches.js';

export const BUILT_ENTRY = new URL('../../dist/worker.js', import.meta.url);

export const pause = (ms = 20) => new Promise((resolve) => setTimeout(resolve, ms));
export const isShared = (batch) => batch.bytes.buffer instanceof SharedArrayBuffer;
export const take = async (channel) => (await channel[Symbol.asyncIterator]().next()).value;
export const stamps = async (channel) => (await collect(channel)).map((batch) => stampOf(batch));

export function ports() {
  const { port1, port2 } = new MessageChannel();
  onTestFinished(() => port1.close());
  return [port1, port2];
}

/** Ports as on the web, which drop what arrives before anyone listens. `sharing` says what becomes of shared memory. */
export function webPorts(sharing = 'works', schedule = (deliver, _to) => setImmediate(deliver)) {
  const ends = [new EventTarget(), new EventTarget()];
  for (const [i, end] of ends.entries()) {
    end.posted = [];
    end.postMessage = (message, transfer) => {
      const blocked = message.buffer instanceof SharedArrayBuffer && sharing !== 'works';
      if (blocked && sharing === 'throws') throw new DOMException('not isolated', 'DataCloneError');
      const data = structuredClone(message, { transfer });
      end.posted.push(data);
      schedule(
        () => ends[1 - i].dispatchEvent(new MessageEvent(blocked ? 'messageerror' : 'message', { data })),
        1 - i,
      );
    };
  }
  return ends;
}

export const PORT_KINDS = [
  ['Node ports', ports, true],
  ['web ports', () => webPorts(), true],
  ['ports that refuse shared memory', () => webPorts('throws'), false],
  ['ports that lose shared memory', () => webPorts('lost'), false],
];

/** A worker's script, with `parentPort` and the built entry, as `tw`, in scope. */
export function workerUrl(body) {
  const code = `import { parentPort } from 'node:worker_threads'; import * as tw from '${BUILT_ENTRY}'; ${body}`;
  return new URL(`data:text/javascript,${encodeURIComponent(code)}`);
}

export function startWorker(body) {
  const thread = new Worker(workerUrl(body));
  onTestFinished(() => thread.terminate());
  return thread;
}
