// Tries a request again after a failure that may pass, and waits for as long as the server asks.
import { fail } from '../errors.js';
import { pause } from './tasks.js';

/** A failure that another try may cure. `withRetries` never lets one reach the caller. */
export class RetryableFailure extends Error {
  /** The least wait before the next try. */
  readonly waitMs: number;

  constructor(message: string, waitMs = 0) {
    super(message);
    this.waitMs = waitMs;
  }
}

export interface RetryPolicy {
  retries: number;
  retryDelayMs: number;
}

/** The policy where the caller states none. */
export const DEFAULT_RETRIES: RetryPolicy = { retries: 4, retryDelayMs: 200 };
/** R2 and Google Cloud Storage allow a file one write a second. */
export const WRITE_INTERVAL_MS = 1000;
const LONGEST_WAIT_MS = 30_000;

/** The wait that a server asks for, in `Retry-After`, or in a `RateLimit` whose quota is used up: `"name";r=0;t=60`. */
export function askedWaitMs(headers: Headers): number {
  const after = headers.get('retry-after') ?? '';
  const usedUp = (headers.get('ratelimit') ?? '').split(',').filter((limit) => /;\s*r=0\b/.test(limit));
  return Math.max(
    (/^\d+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now()) || 0,
    ...usedUp.map((limit) => 1000 * Number(/;\s*t=(\d+)/.exec(limit)?.[1] ?? 0)),
  );
}

/** Runs `attempt` until it gives anything but a RetryableFailure. When the tries run out, the error is IO. */
export async function withRetries<T>(
  { retries, retryDelayMs }: RetryPolicy,
  signal: AbortSignal | undefined,
  attempt: () => Promise<T>,
): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return await attempt();
    } catch (error) {
      signal?.throwIfAborted();
      if (!(error instanceof RetryableFailure)) throw error;
      const { message, waitMs } = error;
      const triesLeft = retries + 1 - tries;
      // Tries that would all come before the server is ready are not made.
      if (triesLeft === 0 || waitMs > triesLeft * LONGEST_WAIT_MS) {
        const wait = waitMs > WRITE_INTERVAL_MS ? `; it asks for a wait of ${Math.ceil(waitMs / 1000)} s` : '';
        fail('IO', `${message}${tries > 1 ? `, after ${tries} tries` : ''}${wait}`);
      }
      const backoff = retryDelayMs * 2 ** (tries - 1) * (0.5 + Math.random() / 2);
      await pause(Math.min(Math.max(backoff, waitMs), LONGEST_WAIT_MS), signal);
    }
  }
}
