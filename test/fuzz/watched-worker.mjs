import { Worker } from 'node:worker_threads';

const CHECK_MS = 100;
/** What one input may take. */
export const CAPS = { inputMs: 3000, heapMegabytes: 256, processMegabytes: 1536 };

/** A worker that answers one request at a time, and is ended when one input takes too much time or memory. */
export class WatchedWorker {
  /** The index of the input in hand. */
  progress = new Float64Array(new SharedArrayBuffer(8));
  #file;
  #seed;
  #caps;
  #worker;

  constructor(file, seed, caps) {
    this.#file = file;
    this.#seed = seed;
    this.#caps = caps;
  }

  /** Resolves with the worker's first message. */
  start() {
    this.#worker = new Worker(this.#file, {
      workerData: { seed: this.#seed, progress: this.progress },
      resourceLimits: { maxOldGenerationSizeMb: this.#caps.heapMegabytes },
    });
    return this.#answer(Number.POSITIVE_INFINITY);
  }

  /** Rejects if the worker dies or goes past a cap. It must then be started again. */
  ask(request) {
    this.#worker.postMessage(request);
    return this.#answer(this.#caps.inputMs);
  }

  stop() {
    return this.#worker.terminate();
  }

  async #answer(inputMs) {
    const worker = this.#worker;
    let timer;
    try {
      return await new Promise((resolve, reject) => {
        worker.once('message', resolve).once('error', reject);
        let [seen, stalledMs] = [-1, 0];
        // Counting checks, not the clock, spares a machine that was suspended.
        timer = setInterval(() => {
          stalledMs = this.progress[0] === seen ? stalledMs + CHECK_MS : 0;
          seen = this.progress[0];
          if (stalledMs >= inputMs) reject(new Error(`it took more than ${inputMs} ms`));
          const megabytes = Math.round(process.memoryUsage.rss() / 2 ** 20);
          if (megabytes > this.#caps.processMegabytes) reject(new Error(`the process grew to ${megabytes} MB`));
        }, CHECK_MS);
      });
    } catch (error) {
      await this.stop();
      throw error;
    } finally {
      clearInterval(timer);
      worker.removeAllListeners('message').removeAllListeners('error');
    }
  }
}
