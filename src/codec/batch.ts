import { copyOf } from '../bytes.js';
import { fail } from '../errors.js';
import { type Contents, type TensorMap, TensorMapBase } from '../tensor/tensor-map.js';
import type { Json } from '../tensor/types.js';
import { ownParts } from './parts.js';
import { checkScratchTable, copyToScratch, readContents } from './table.js';

/**
 * A message and views on its tensors. They last until `release`, after which every accessor throws.
 * `JSON.stringify` and test snapshots show its names, dtypes, shapes and `meta`, without the values.
 */
export interface Batch extends TensorMap, Disposable {
  /**
   * The whole message, as a view. Its `buffer` holds other batches too: never post or transfer it.
   * Where a compressed message was decoded, this is the expanded one.
   */
  readonly bytes: Uint8Array<ArrayBuffer>;
  /** The whole message in a buffer of its own, safe to keep, post or transfer. */
  copyBytes(): Uint8Array<ArrayBuffer>;
  /** Lets the next batch reuse the memory. Optional, and harmless when repeated. */
  release(): void;
}

/** A hold on memory that is not the collector's to free. */
export interface Lease {
  release(): void;
}

// Where the symbol is missing, compilers lower `using` to this name.
const DISPOSE: typeof Symbol.dispose = Symbol.dispose ?? Symbol.for('Symbol.dispose');

/** The Batch that the core gives out. */
export class MessageBatch extends TensorMapBase implements Batch {
  #bytes: Uint8Array | undefined;
  #contents: Contents | undefined;
  #lease: Lease | undefined;

  /** A message that we wrote needs no `contents`: most are only sent, so its views are made when first asked for. */
  constructor(bytes: Uint8Array, lease: Lease | undefined, contents: Contents | undefined) {
    super();
    this.#bytes = bytes;
    this.#lease = lease;
    this.#contents = contents;
  }

  /** Ends the batch as `release` does, but hands its memory to the caller. */
  static takeOver(batch: MessageBatch): Lease | undefined {
    const lease = batch.#lease;
    batch.#lease = undefined;
    batch.release();
    return lease;
  }

  get bytes(): Uint8Array<ArrayBuffer> {
    return this.#message();
  }

  #message(): Uint8Array<ArrayBuffer> {
    const bytes = this.#bytes ?? fail('RELEASED', 'the batch was released');
    // No message is empty, so an empty view has lost its buffer.
    if (bytes.length === 0) fail('RELEASED', "the batch's buffer was transferred away; transfer copyBytes() instead");
    return bytes as Uint8Array<ArrayBuffer>;
  }

  copyBytes(): Uint8Array<ArrayBuffer> {
    return copyOf(this.bytes);
  }

  release(): void {
    const lease = this.#lease;
    this.#bytes = undefined;
    this.#contents = undefined;
    this.#lease = undefined;
    lease?.release();
  }

  [DISPOSE](): void {
    this.release();
  }

  protected contents(): Contents {
    const message = this.#message();
    this.#contents ??= this.read(message);
    return this.#contents;
  }

  /** Makes the views on a message that we wrote. */
  protected read(message: Uint8Array): Contents {
    return ownContents(message);
  }

  override toJSON(): Json {
    return endedLabel(this.#bytes) ?? super.toJSON();
  }

  protected override inspect(): unknown {
    return endedLabel(this.#bytes) ?? super.inspect();
  }
}

/** What a batch that can no longer be read prints as. Logging one must not throw. */
function endedLabel(bytes: Uint8Array | undefined): string | undefined {
  if (bytes?.length) return undefined;
  return bytes ? 'Batch <transferred>' : 'Batch <released>';
}

function ownContents(message: Uint8Array): Contents {
  const { table, payload } = ownParts(message);
  const scratch = copyToScratch(table);
  checkScratchTable(scratch, table.length, payload.length);
  return readContents(scratch, payload.buffer, payload.byteOffset);
}

/** Whether a value is a Batch of this library. */
export function isBatch(value: unknown): value is Batch {
  return value instanceof MessageBatch;
}
