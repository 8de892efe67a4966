import { concatBytes } from '../bytes.js';
import { orAbort } from '../codec/puller.js';
import { type ByteSource, type ByteSourceOptions, byteSource } from './byte-source.js';
import { RangeReader } from './range-reader.js';
import { checkRange, type FileSource } from './source.js';

/** Enough to tell a format by. Waiting for more could stall on a producer that waits for us. */
const HEAD_BYTES = 16;

export interface StreamSource extends ByteSource {
  /** All that is held, and then the rest of the stream. */
  rest(): AsyncGenerator<Uint8Array>;
}

/** Opens a stream, such as a pipe, as a file of infinite size. It holds what has arrived until told to forget it. */
export async function openStream(
  stream: AsyncIterable<Uint8Array>,
  { signal, onRead }: Pick<ByteSourceOptions, 'signal' | 'onRead'> = {},
): Promise<StreamSource> {
  const chunks = stream[Symbol.asyncIterator]();
  let held: { start: number; bytes: Uint8Array }[] = [];
  let end = 0;
  const heldFrom = (offset: number) => held.filter(({ start, bytes }) => start + bytes.length > offset);
  const source: FileSource = {
    async read(options = {}) {
      const { offset, length } = checkRange(options);
      while (end < offset + length) {
        const { done, value } = await orAbort(chunks.next(), options.signal);
        if (done) break;
        held.push({ start: end, bytes: value });
        end += value.length;
      }
      const parts = heldFrom(offset).map(({ start, bytes }) =>
        bytes.subarray(Math.max(offset - start, 0), Math.max(offset + length - start, 0)),
      );
      return { bytes: concatBytes(parts) };
    },
  };
  const reader = new RangeReader(source, undefined, onRead);
  const head = await reader.upTo(0, HEAD_BYTES, signal);
  const forget = (offset: number): void => {
    held = heldFrom(offset);
  };
  return {
    ...byteSource({ size: Number.POSITIVE_INFINITY, head, reader, forget }, 0, signal),
    async *rest() {
      for (const { bytes } of held.splice(0)) yield bytes;
      yield* { [Symbol.asyncIterator]: () => chunks };
    },
  };
}
