// Resizes with a filter, band by band: source rows are resampled across, and each result row is made from those as soon
// as they are there. Only the rows and columns that are asked for are computed.
import { alignUp } from '../bytes.js';
import { BoxRecipe, type EmitPart } from '../tensor/box-recipe.js';
import { FusedRecipe, type Source } from '../tensor/recipe.js';
import { cStrides } from '../tensor/shape.js';
import { channelsOf, partOf, type Size, stagePart } from './input.js';
import { TABLE_ENTRY_HEAD_BYTES, TAP_PAIR_BYTES } from './table-layout.js';
import { type Workspace, workspace } from './workspace.js';

/** Bands of the source and of the result stay in the second-level cache. */
const BAND_BYTES = 96 * 1024;
/** A source that is itself a recipe may repeat some work for each band, so it gives longer ones. */
const RECIPE_BAND_BYTES = 4 * BAND_BYTES;
/** A result so wide that its rows in progress would pass this is made in strips of columns. */
const MOST_PENDING_BYTES = 2 ** 20;

/** The coefficients for `count` results along one axis, from `first` on. */
class AxisTable {
  readonly ptr: number;
  readonly entryBytes: number;
  /** The most pairs of source pixels that one result reads. */
  readonly mostPairs: number;
  readonly first: number;
  readonly count: number;
  readonly #words: Int32Array;

  constructor(work: Workspace, radius: number, from: number, to: number, first: number, count: number) {
    const mostTaps = Math.min(from, Math.floor((2 * radius * Math.max(from, to)) / to) + 1);
    this.mostPairs = (mostTaps + 2) >> 1;
    this.entryBytes = TABLE_ENTRY_HEAD_BYTES + (this.mostPairs + 1) * TAP_PAIR_BYTES;
    this.ptr = work.take(this.entryBytes * count);
    this.first = first;
    this.count = count;
    this.#words = work.words;
    work.kernels.buildTable(this.ptr, this.entryBytes, work.take(mostTaps * 8), radius, from, to, first, count);
  }

  entryPtr(index: number): number {
    return this.ptr + index * this.entryBytes;
  }

  /** The first source pixel that an entry reads. It is even. */
  start(index: number): number {
    return this.#words[this.entryPtr(index) >> 2] * 2;
  }

  /** The even source pixel after the last that an entry reads. */
  end(index: number): number {
    return this.#words[(this.entryPtr(index) >> 2) + 1] * 2;
  }
}

/** Computes the results that the two tables are for, and emits them in bands. */
function resampleStrip(work: Workspace, source: Source, rows: AxisTable, columns: AxisTable, emit: EmitPart): void {
  const { kernels, bytes } = work;
  const channels = channelsOf(source);
  const hasAlpha = channels % 2 === 0;
  const left = columns.start(0);
  const width = Math.min(columns.end(columns.count - 1), source.shape[1]) - left;
  const bottom = Math.min(rows.end(rows.count - 1), source.shape[0]);
  const sourceRowBytes = width * channels;
  const resultRowBytes = columns.count * channels;
  // Rows that are resampled across wait here in pairs, with 2 bytes for each of theirs.
  const pairPitch = alignUp(resultRowBytes * 4 + 12, 64);
  const bandBytes = source instanceof FusedRecipe ? RECIPE_BAND_BYTES : BAND_BYTES;
  const sourceBand = alignUp(bandBytes / Math.max(sourceRowBytes, pairPitch / 2), 4);
  const resultBand = Math.ceil(BAND_BYTES / resultRowBytes);
  const pendingRoom = rows.mostPairs * 4 + sourceBand;
  const stagePtr = work.take(sourceBand * sourceRowBytes);
  const pairsPtr = work.take(sourceRowBytes * 8);
  const pendingPtr = work.take((pendingRoom / 2) * pairPitch);
  const resultPtr = work.take(resultBand * resultRowBytes);

  let firstPending = rows.start(0);
  const pendingAt = (row: number): number => pendingPtr + ((row - firstPending) / 2) * pairPitch;
  let emitted = 0;
  const emitUpTo = (done: number): void => {
    const rank = source.shape.length;
    const shape = [done - emitted, columns.count, channels].slice(0, rank);
    if (hasAlpha) kernels.unpremultiply(resultPtr, shape[0] * resultRowBytes, channels);
    const part = { dtype: 'uint8', shape, data: bytes, strides: cStrides(shape), offset: resultPtr } as const;
    emit(part, [rows.first + emitted, columns.first, 0].slice(0, rank));
    emitted = done;
  };

  for (let top = firstPending, done = 0; top < bottom; top += sourceBand) {
    if (top + sourceBand - firstPending > pendingRoom) {
      bytes.copyWithin(pendingPtr, pendingAt(rows.start(done)), pendingAt(top));
      firstPending = rows.start(done);
    }
    const height = Math.min(sourceBand, bottom - top);
    const stagedBytes = stagePart(partOf(source, top, left, height, width), bytes, stagePtr);
    if (hasAlpha) kernels.premultiply(stagePtr, stagedBytes, channels);
    const { ptr, entryBytes, count } = columns;
    const dstPtr = pendingAt(top);
    kernels.resampleAcross(
      ptr,
      entryBytes,
      count,
      channels,
      stagePtr,
      sourceRowBytes,
      height,
      pairsPtr,
      dstPtr,
      pairPitch,
    );
    while (done < rows.count && rows.end(done) <= top + sourceBand) {
      const rowPtr = resultPtr + (done - emitted) * resultRowBytes;
      kernels.resampleDown(rows.entryPtr(done), pendingAt(rows.start(done)), pairPitch, rowPtr, resultRowBytes);
      if (++done === rows.count || done - emitted === resultBand) emitUpTo(done);
    }
  }
}

/** An image resized across and then down, by the filter of that radius: 1 is bilinear, 2 bicubic and 3 Lanczos. */
export class ResampleRecipe extends BoxRecipe {
  readonly radius: number;

  constructor(source: Source, size: Size, radius: number) {
    super('uint8', [...size, ...source.shape.slice(2)], [source]);
    this.radius = radius;
  }

  produce([top, left]: readonly number[], [height, width]: readonly number[], emit: EmitPart): void {
    const { radius, shape, sources } = this;
    const [source] = sources;
    const work = workspace();
    work.borrow(() => {
      const rows = new AxisTable(work, radius, source.shape[0], shape[0], top, height);
      const stripWidth = Math.ceil(MOST_PENDING_BYTES / (rows.mostPairs * 8 * channelsOf(source)));
      for (let done = 0; done < width; done += stripWidth) {
        work.borrow(() => {
          const count = Math.min(stripWidth, width - done);
          const columns = new AxisTable(work, radius, source.shape[1], shape[1], left + done, count);
          resampleStrip(work, source, rows, columns, emit);
        });
      }
    });
  }
}
