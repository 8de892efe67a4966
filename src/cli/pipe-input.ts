import type { Readable } from 'node:stream';
import { concatBytes } from '../bytes.js';
import type { Input } from './read/input.js';

/** A pipe as a file. It holds what has arrived until it is told to forget it. */
export function pipeInput(stream: Readable): Input & { rest(): AsyncGenerator<Uint8Array> } {
  const source: AsyncIterator<Uint8Array> = stream[Symbol.asyncIterator]();
  let chunks: { offset: number; bytes: Uint8Array }[] = [];
  let end = 0;
  return {
    size: Number.POSITIVE_INFINITY,
    async read(offset, length) {
      while (end < offset + length) {
        const { done, value } = await source.next();
        if (done) break;
        chunks.push({ offset: end, bytes: value });
        end += value.length;
      }
      const touched = chunks.filter(
        (chunk) => chunk.offset < offset + length && chunk.offset + chunk.bytes.length > offset,
      );
      return concatBytes(
        touched.map((chunk) =>
          chunk.bytes.subarray(Math.max(offset - chunk.offset, 0), offset + length - chunk.offset),
        ),
      );
    },
    forget(offset) {
      chunks = chunks.filter((chunk) => chunk.offset + chunk.bytes.length > offset);
    },
    /** All that is held, and then the rest of the pipe. */
    async *rest() {
      for (const { bytes } of chunks.splice(0)) yield bytes;
      for (let next = await source.next(); !next.done; next = await source.next()) yield next.value;
    },
  };
}
