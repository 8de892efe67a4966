// The one suite that every runtime runs. `tw` holds the exports of all the web entries.
import { CHANNEL_CASES } from './channel-cases.js';
import { fingerprint } from './check.js';
import { CORE_CASES } from './core-cases.js';
import { FORMAT_CASES } from './format-cases.js';
import { IMAGE_CASES } from './image-cases.js';
import { INFERENCE_CASES } from './inference-cases.js';

export const CASES = { ...CORE_CASES, ...FORMAT_CASES, ...IMAGE_CASES, ...INFERENCE_CASES, ...CHANNEL_CASES };
const CASE_TIMEOUT_MS = 30_000;

/**
 * From each case's name to the fingerprint of its result, or to its error.
 * `host`: `{ origins, sharesMemory, startEcho(), keepsWorkers, outlivesErrors, hasBitmaps, lacks }`.
 * `lacks` names the cases that it cannot run.
 */
export async function runSuite(tw, host) {
  const results = {};
  for (const [name, run] of Object.entries(CASES)) {
    if (host.lacks?.includes(name)) continue;
    let timer;
    const late = new Promise((_, reject) => {
      timer = setTimeout(() => reject(new Error('it hangs')), CASE_TIMEOUT_MS);
    });
    try {
      results[name] = await fingerprint(await Promise.race([run(tw, host), late]));
    } catch (error) {
      results[name] = `FAILED: ${error}\n${error?.stack}`;
    }
    clearTimeout(timer);
  }
  return results;
}
