import { copyOf } from '../bytes.js';
import { fail } from '../errors.js';
import { type Contents, type TensorMap, TensorMapBase } from '../tensor/tensor-map.js';
import { ownParts } from './parts.js';
import { checkScratchTable, copyToScratch, readContents } from './table.js';

/** A message and views on its tensors. They last until `release`, after which every accessor throws. */
export interface Batch extends TensorMap, Disposable {
  /** The whole message, as a view. Its `buffer` holds other batches too: never post or transfer it. */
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
    return (this.#bytes as Uint8Array<ArrayBuffer> | undefined) ?? fail('RELEASED', 'the batch was released');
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
    this.#contents ??= ownContents(this.bytes);
    return this.#contents;
  }

  protected override inspect(): unknown {
    return this.#bytes ? super.inspect() : 'Batch <released>';
  }
}

function ownContents(message: Uint8Array): Contents {
  const { table, payload } = ownParts(message);
  const scratch = copyToScratch(table);
  checkScratchTable(scratch, table.length, payload.length);
  return readContents(scratch, payload.buffer, payload.byteOffset);
}

export function isBatch(value: unknown): value is Batch {
  return value instanceof MessageBatch;
}
