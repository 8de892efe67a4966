// Reads an offset table. It is copied to the scratch instance and checked there, so the caller's bytes are read only once.
import { fail } from '../errors.js';
import { type KernelInstance, scratchInstance } from '../kernel/instance.js';
import { HEAD_PTR, SCRATCH_END, TABLE_RESULT_PTR } from '../kernel/memory-map.js';
import { checkLimit, LIMITS } from '../limits.js';
import { arrayOn, DTYPES, type DTypeInfo } from '../tensor/dtype.js';
import type { Contents } from '../tensor/tensor-map.js';
import type { Json, Tensor } from '../tensor/types.js';
import {
  DIMS_WORD,
  HEAD_WORDS,
  LONE,
  META_BYTES_WORD,
  NAME_BYTES_WORD,
  NAMES_WORD,
  PAYLOAD_WORD,
  RECORD_WORDS,
  TABLE_AT,
  TENSORS_WORD,
  VERSION_WORD,
} from './layout.js';
import { parseMeta } from './meta.js';
import { readNames } from './names.js';
import { refuseTable } from './table-faults.js';

const TABLE_PTR = HEAD_PTR + TABLE_AT;
const TABLE_WORD = TABLE_PTR / 4;

/** A scratch instance with room for the head of a message with such a table. */
export function scratchFor(tableBytes: number): KernelInstance {
  if (tableBytes > LIMITS.headerBytes) checkLimit('headerBytes', tableBytes, 'the size of the offset table');
  return scratchInstance(TABLE_PTR - SCRATCH_END + tableBytes + 64);
}

/** Refuses a payload that is not as long as its table says. */
export function checkPayloadSize(stated: number, found: number): void {
  if (stated !== found)
    fail('BAD_DATA', `the offset table is for a payload of ${stated} bytes, but _buffer has ${found}`);
}

/** Checks the table in the scratch instance, and returns the alignment that views on its payload need. */
export function checkScratchTable(
  scratch: KernelInstance,
  tableBytes: number,
  payloadBytes: number | undefined,
): number {
  const { words } = scratch;
  const fault = scratch.kernels.checkTable(TABLE_PTR, tableBytes, TABLE_RESULT_PTR);
  if (fault !== 0) refuseTable(fault, words.subarray(TABLE_WORD), tableBytes, words[TABLE_RESULT_PTR / 4]);
  const most = Math.max(words[TABLE_WORD + NAMES_WORD], words[TABLE_WORD + TENSORS_WORD]);
  if (most > LIMITS.tensors) checkLimit('tensors', most, 'the number of names or tensors');
  if (payloadBytes !== undefined) checkPayloadSize(statedPayloadBytes(scratch), payloadBytes);
  return words[TABLE_RESULT_PTR / 4];
}

/** Copies a table to the scratch instance, and gives that instance. */
export function copyToScratch(table: Uint8Array): KernelInstance {
  const scratch = scratchFor(table.length);
  scratch.bytes.set(table, TABLE_PTR);
  return scratch;
}

/** The size of the payload, as the table in the scratch instance states it. */
export const statedPayloadBytes = (scratch: KernelInstance): number => scratch.words[TABLE_WORD + PAYLOAD_WORD];

/** Whether the table in the scratch instance has checksums. */
export const isChecksummed = (scratch: KernelInstance): boolean =>
  scratch.words[TABLE_WORD + VERSION_WORD] >>> 16 !== 0;

function readShape(words: Uint32Array, at: number, rank: number): number[] {
  // A literal of small integers is the cheapest array to make.
  if (rank === 1 && (words[at + 1] | (words[at] >>> 30)) === 0) return [words[at] | 0];
  if (rank === 2 && (words[at + 1] | words[at + 3] | ((words[at] | words[at + 2]) >>> 30)) === 0) {
    return [words[at] | 0, words[at + 2] | 0];
  }
  const shape: number[] = [];
  for (let axis = 0; axis < rank; axis++) {
    const high = words[at + axis * 2 + 1];
    shape.push(high === 0 ? words[at + axis * 2] : words[at + axis * 2] + high * 2 ** 32);
  }
  return shape;
}

const dimsWordOf = (words: Uint32Array): number =>
  TABLE_WORD + HEAD_WORDS + words[TABLE_WORD + TENSORS_WORD] * RECORD_WORDS;

/** Where a tensor lies. `byteOffset` counts from the start of the payload, and `items` is its array's length. */
export interface TensorRecord {
  info: DTypeInfo;
  shape: number[];
  byteOffset: number;
  items: number;
}

/** The tensors of the checked table in the scratch instance. */
export function readRecords({ words }: KernelInstance): TensorRecord[] {
  const dimsWord = dimsWordOf(words);
  const records: TensorRecord[] = [];
  for (let at = TABLE_WORD + HEAD_WORDS; at < dimsWord; at += RECORD_WORDS) {
    const shape = readShape(words, dimsWord + words[at + 2] * 2, words[at + 3] >>> 16);
    records.push({ info: DTYPES[words[at + 3] & 0xffff], shape, byteOffset: words[at], items: words[at + 1] });
  }
  return records;
}

/** The same as views, in a loop of its own, since for a long list this is most of `decode`. */
function readViews(words: Uint32Array, buffer: ArrayBufferLike, payloadOffset: number): Tensor[] {
  const count = words[TABLE_WORD + TENSORS_WORD] | 0;
  const dimsWord = dimsWordOf(words) | 0;
  const tensors = new Array<Tensor>(count);
  for (let i = 0, at = TABLE_WORD + HEAD_WORDS; i < count; i++, at += RECORD_WORDS) {
    const kind = words[at + 3] | 0;
    const info = DTYPES[kind & 0xffff];
    const data = arrayOn(info, buffer, payloadOffset + (words[at] | 0), words[at + 1] | 0);
    tensors[i] = {
      dtype: info.name,
      shape: readShape(words, dimsWord + (words[at + 2] << 1), kind >> 16),
      data,
    } as Tensor;
  }
  return tensors;
}

/** Shares the tensors out among the entries that start at `entriesWord`. */
function groupTensors<T>(words: Uint32Array, entriesWord: number, nameCount: number, tensors: T[]): (T | T[])[] {
  let loneCount = 0;
  while (loneCount < nameCount && (words[entriesWord + loneCount * 2 + 1] | 0) === LONE) loneCount++;
  if (loneCount === nameCount) return tensors;
  if (nameCount === 1) return [tensors];
  const values = new Array<T | T[]>(nameCount);
  for (let place = 0, next = 0; place < nameCount; place++) {
    const listLength = words[entriesWord + place * 2 + 1] | 0;
    values[place] = listLength === LONE ? tensors[next] : tensors.slice(next, next + listLength);
    next += listLength === LONE ? 1 : listLength;
  }
  return values;
}

/** The names and meta of the checked table in the scratch instance, with `tensors` shared out among the names. */
export function readEntries<T>(
  scratch: KernelInstance,
  tensors: T[],
): { places: ReadonlyMap<string, number>; values: (T | T[])[]; meta: Json | undefined } {
  const { words } = scratch;
  const nameCount = words[TABLE_WORD + NAMES_WORD] | 0;
  const nameBytes = words[TABLE_WORD + NAME_BYTES_WORD] | 0;
  const metaBytes = words[TABLE_WORD + META_BYTES_WORD] | 0;
  const entriesWord = (dimsWordOf(words) + words[TABLE_WORD + DIMS_WORD] * 2) | 0;
  const metaAt = (entriesWord + nameCount * 2) * 4 + nameBytes;
  return {
    places: readNames(scratch, entriesWord, nameCount, nameBytes, words[TABLE_RESULT_PTR / 4 + 1] | 0),
    values: groupTensors(words, entriesWord, nameCount, tensors),
    meta: metaBytes === 0 ? undefined : parseMeta(scratch.bytes, metaAt, metaAt + metaBytes),
  };
}

/** Views on the payload at `payloadOffset` of `buffer`, by the checked table in the scratch instance. */
export function readContents(scratch: KernelInstance, buffer: ArrayBufferLike, payloadOffset: number): Contents {
  return readEntries(scratch, readViews(scratch.words, buffer, payloadOffset));
}
