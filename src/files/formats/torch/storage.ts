// The storages of a torch.save file, and the tensors on them. Nothing is read until a tensor is.
import { ByteReader } from '../../../byte-reader.js';
import { quote } from '../../../errors.js';
import { crc32 } from '../../../formats/crc32.js';
import { COUNT_BYTES, type LegacyStorage, SUBJECT } from '../../../formats/torch/layout.js';
import { checkCrc, localHeaderLength, mostHeaderBytes, type ZipMember } from '../../../formats/zip.js';
import type { ByteSource } from '../../../io/byte-source.js';
import type { PartOptions } from '../../../io/gather.js';
import { pacer } from '../../../io/pace.js';
import type { StoredTensor } from '../../../io/stored-tensor.js';
import { checkStoredCount } from '../../../pickle/torch-storage.js';
import { type DType, dtypeInfo } from '../../../tensor/dtype.js';
import { byteLengthOf, bytesOf } from '../../../tensor/raw.js';
import type { Tensor } from '../../../tensor/types.js';
import { BLOCK_BYTES, type LazyTensor, RangedTensor } from '../../lazy-tensor.js';
import { loadDisk } from '../../load-disk.js';
import { withLabel } from '../../model.js';
import { readRecord } from '../zip.js';

/** The uncompressed bytes of a storage. Its CRC is checked as its bytes go by, where they are read in order. */
export class Storage {
  readonly file: ByteSource;
  readonly byteLength: number;
  readonly #place: ZipMember | LegacyStorage;
  #byteOffset: number | undefined;
  /** The CRC of the first `length` bytes. Undefined once it has matched, or if the file has none. */
  #summed: { length: number; crc: number } | undefined;
  #crc32: (bytes: Uint8Array, before: number) => number = crc32;

  constructor(file: ByteSource, place: ZipMember | LegacyStorage) {
    this.file = file;
    this.byteLength = place.byteLength;
    this.#place = place;
    if ('crc' in place && place.crc !== 0) this.#summed = { length: 0, crc: 0 };
  }

  /** Where its bytes start. Only the member's own header says, so finding them all would take a request for each. */
  async locate(): Promise<number> {
    const { file } = this;
    const place = this.#place;
    if (this.#byteOffset !== undefined) return this.#byteOffset;
    if ('count' in place) {
      const count = await file.readExactly(place.byteOffset - COUNT_BYTES, COUNT_BYTES);
      checkStoredCount(new ByteReader(count, SUBJECT), place.count);
      this.#byteOffset = place.byteOffset;
    } else {
      // A disk is quicker than a CRC in JavaScript, so a file at a path gets Node's, which is four times as fast.
      if (file.path) this.#crc32 = (await loadDisk()).crc32;
      const header = await readRecord(file, place, mostHeaderBytes(place));
      this.#byteOffset = place.headerOffset + (await this.#named(() => localHeaderLength(header, place)));
    }
    return this.#byteOffset;
  }

  /** Is shown bytes that were read from `offset` on, and fails if they complete a wrong CRC. */
  async sum(offset: number, bytes: Uint8Array): Promise<void> {
    if (offset !== this.#summed?.length) return;
    const [length, crc] = [offset + bytes.length, this.#crc32(bytes, this.#summed.crc)];
    this.#summed = { length, crc };
    if (length < this.byteLength) return;
    // After a mismatch the sum starts again, so that the next read fails too.
    this.#summed = { length: 0, crc: 0 };
    await this.#named(() => checkCrc(crc, this.#place as ZipMember));
    this.#summed = undefined;
  }

  /** Reads whatever the CRC has not yet covered. */
  async verify(signal = this.file.signal): Promise<void> {
    const pace = pacer(signal);
    while (this.#summed) {
      const offset = this.#summed.length;
      const length = Math.min(BLOCK_BYTES, this.byteLength - offset);
      await this.sum(offset, await this.file.withSignal(signal).readExactly((await this.locate()) + offset, length));
      await pace();
    }
  }

  #named<T>(work: () => T): Promise<T> {
    return withLabel(`member ${quote((this.#place as ZipMember).name)}`, work);
  }
}

/** A tensor on a storage. One that is all of its storage is checked by being read; a view is not, unless verified. */
export class StorageTensor implements LazyTensor {
  readonly dtype: DType;
  readonly shape: number[];
  readonly #storage: Storage;
  readonly #stored: StoredTensor;
  readonly #verifiesViews: boolean;
  #ranged: RangedTensor | undefined;

  constructor(storage: Storage, stored: StoredTensor, verifiesViews: boolean) {
    this.dtype = stored.dtype;
    this.shape = stored.shape;
    this.#storage = storage;
    this.#stored = stored;
    this.#verifiesViews = verifiesViews;
  }

  async read(start: number, count: number): Promise<Tensor> {
    const run = await (await this.#located()).read(start, count);
    await this.#check(start * dtypeInfo(this.dtype).size, run);
    return run;
  }

  async readPart(options: PartOptions): Promise<Tensor> {
    const part = await (await this.#located()).readPart(options);
    if (!options.indices && !options.slices?.length) await this.#check(0, part, options.signal);
    return part;
  }

  async #located(): Promise<RangedTensor> {
    const base = await this.#storage.locate();
    this.#ranged ??= new RangedTensor(this.#storage.file, this.#stored, base);
    return this.#ranged;
  }

  async #check(offset: number, run: Tensor, signal?: AbortSignal): Promise<void> {
    const storage = this.#storage;
    if (this.#ranged?.isPlain && byteLengthOf(this) === storage.byteLength) await storage.sum(offset, bytesOf(run));
    else if (this.#verifiesViews) await storage.verify(signal);
  }
}
