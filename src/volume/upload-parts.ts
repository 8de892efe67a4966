// Cuts a file into the parts of an upload to a bucket.

import { newBytes } from '../bytes.js';
import { isEdge } from '../edge.js';
import { totalLength } from '../io/source.js';
import { runEach } from '../io/tasks.js';
import { checkLimit } from '../limits.js';
import { type ByteParts, checkPart, eachPart } from './volume.js';

interface Part {
  /** From 1. */
  number: number;
  body: Uint8Array<ArrayBuffer>;
  last: boolean;
}

const PARTS_IN_FLIGHT = 3;
const PART_BYTES = 16 * 2 ** 20;
/** The least that S3 and R2 take. */
const SMALL_PART_BYTES = 5 * 2 ** 20;

/** Parts of equal size, as some stores demand. Each is filled once, as a copy: the caller's bytes may be reused. */
async function* equalParts(source: ByteParts, partBytes: number, signal?: AbortSignal): AsyncGenerator<Part, void> {
  let unread = Array.isArray(source) ? totalLength(source.map(checkPart)) : undefined;
  let number = 1;
  let body = newBytes(0);
  let filled = 0;
  for await (const given of eachPart(source, signal)) {
    for (let rest = given; rest.length > 0; ) {
      if (filled === partBytes) {
        checkLimit('uploadParts', number + 1, `the number of parts of ${partBytes} bytes (partBytes)`);
        yield { number: number++, body, last: false };
        [body, filled] = [newBytes(0), 0];
      }
      if (filled === body.length) {
        // A stream's first piece may be all of it, so that gets no more room than it needs.
        const expected = unread || (number === 1 && filled === 0 ? rest.length : partBytes);
        const larger = newBytes(Math.min(filled + expected, partBytes));
        larger.set(body);
        body = larger;
      }
      const taken = rest.subarray(0, body.length - filled);
      body.set(taken, filled);
      filled += taken.length;
      if (unread !== undefined) unread -= taken.length;
      rest = rest.subarray(taken.length);
    }
  }
  yield { number, body: body.subarray(0, filled), last: true };
}

/** How one file goes to a bucket. `Stored` is what the bucket answers for a part. */
export interface Uploader<Stored> {
  whole(body: Part['body']): Promise<unknown>;
  beginParts(): Promise<{
    put(part: Part, signal: AbortSignal): Promise<Stored>;
    complete(stored: Stored[]): Promise<unknown>;
    abort(): Promise<unknown>;
  }>;
}

/** Uploads a file whole where it fits in one part, and otherwise a few parts at a time. */
export async function uploadFile<Stored>(
  source: ByteParts,
  { partBytes, signal }: { partBytes?: number; signal?: AbortSignal },
  uploader: Uploader<Stored>,
): Promise<unknown> {
  // An array, such as a chunk, is in memory already, and takes fewer requests in large parts.
  const usualBytes = isEdge() && !Array.isArray(source) ? SMALL_PART_BYTES : PART_BYTES;
  const parts = equalParts(source, partBytes ?? usualBytes, signal);
  let upload: Awaited<ReturnType<typeof uploader.beginParts>> | undefined;
  try {
    const first = (await parts.next()).value as Part;
    if (first.last) return await uploader.whole(first.body);
    upload = await uploader.beginParts();
    const { put, complete } = upload;
    const stored: Stored[] = [];
    const all = async function* () {
      yield first;
      yield* parts;
    };
    await runEach(all(), { width: isEdge() ? 1 : PARTS_IN_FLIGHT, signal }, async (part, stop) => {
      stored[part.number - 1] = await put(part, stop);
    });
    return await complete(stored);
  } catch (error) {
    // Parts that are left behind are paid for.
    await upload?.abort().catch(() => {});
    throw error;
  } finally {
    parts.return().catch(() => {});
  }
}
