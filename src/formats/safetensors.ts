// A u64 length, that many bytes of JSON, then every tensor's bytes with no gaps.
// The JSON maps each name to { dtype, shape, data_offsets: [begin, end] }, and `__metadata__` to a map of strings.
// https://github.com/huggingface/safetensors#format

import { ByteReader } from '../byte-reader.js';
import { alignUp, asBytes, type Bytes, decodeUtf8, encodeUtf8, newBytes } from '../bytes.js';
import { describeValue, fail, quote, withContext } from '../errors.js';
import {
  type CopyOptions,
  copyMode,
  type Described,
  loneSources,
  readStored,
  type StoredTensor,
} from '../io/stored-tensor.js';
import { writeSource } from '../kernel/write.js';
import { checkLimit } from '../limits.js';
import { warnUnknownOptions } from '../options.js';
import { tensorLabel } from '../tensor/batch-input.js';
import { dtypeInfo, dtypeNamed } from '../tensor/dtype.js';
import { tensorMap } from '../tensor/fixed-map.js';
import { byteLengthOf } from '../tensor/raw.js';
import { checkShape, cStrides, formatShape } from '../tensor/shape.js';
import { type TensorMap, TensorMapBase } from '../tensor/tensor-map.js';
import type { BatchInput } from '../tensor/types.js';
import { decodeFile } from './decode-file.js';
import { JsonText } from './json-text.js';

const LENGTH_BYTES = 8;
const META_KEY = '__metadata__';
const SUBJECT = 'the safetensors header';

type Extent = Pick<StoredTensor, 'byteOffset' | 'byteLength'> & { name: string };

export interface SafetensorsHead {
  /** In header order. */
  tensors: (StoredTensor & { name: string })[];
  /** The tensors whose dtype we lack. A caller must list them or refuse the file. */
  skipped: (Extent & { reason: string })[];
  meta: Record<string, string> | undefined;
}

/** The length of everything before the tensors' bytes, from the file's first eight. */
export function safetensorsHeadLength(firstBytes: Uint8Array): number {
  const length = new ByteReader(firstBytes, 'the safetensors file').u64();
  checkLimit('headerBytes', length, `the length of ${SUBJECT}`);
  return LENGTH_BYTES + length;
}

function wellFormed(text: string): string {
  return text.isWellFormed() ? text : fail('BAD_DATA', `expected a well-formed string; got ${quote(text)}`);
}

/** As `json.members`, but a key that occurs twice is refused, since one of its values would be lost. */
function eachMember(json: JsonText, visit: (key: string) => void): void {
  const seen = new Set<string>();
  json.members((key) => {
    if (seen.has(key)) fail('BAD_DATA', `${SUBJECT} has the key ${quote(key)} twice`);
    seen.add(wellFormed(key));
    visit(key);
  });
}

function readNumbers(json: JsonText): number[] {
  const numbers: number[] = [];
  json.items(() => checkLimit('rank', numbers.push(json.wholeNumber()), 'the length of a list of numbers'));
  return numbers;
}

function readEntry(json: JsonText, name: string, dataOffset: number, head: SafetensorsHead): void {
  const fields: { tag?: string; shape?: number[]; offsets?: number[] } = {};
  eachMember(json, (key) => {
    if (key === 'dtype') fields.tag = json.string();
    else if (key === 'shape') fields.shape = checkShape(readNumbers(json), 'BAD_DATA');
    else if (key === 'data_offsets') fields.offsets = readNumbers(json);
    else json.skip();
  });
  const { tag, shape, offsets } = fields;
  if (tag === undefined || !shape || offsets?.length !== 2) {
    fail('BAD_DATA', 'expected a dtype, a shape and two data_offsets');
  }
  const byteOffset = dataOffset + offsets[0];
  const dtype = dtypeNamed('safetensors', tag);
  if (!dtype) {
    if (offsets[1] < offsets[0]) fail('BAD_DATA', `its data_offsets ${formatShape(offsets)} run backwards`);
    const reason = `the safetensors dtype ${quote(tag)} is not supported; its shape is ${formatShape(shape)}`;
    head.skipped.push({ name, reason, byteOffset, byteLength: offsets[1] - offsets[0] });
    return;
  }
  const byteLength = byteLengthOf({ dtype, shape });
  if (offsets[1] - offsets[0] !== byteLength) {
    const given = `its data_offsets are ${formatShape(offsets)}`;
    fail('BAD_DATA', `${dtype}${formatShape(shape)} takes ${byteLength} bytes, but ${given}`);
  }
  head.tensors.push({ name, dtype, shape, strides: cStrides(shape), byteOffset, byteLength, bigEndian: false });
}

function readMeta(json: JsonText): SafetensorsHead['meta'] {
  if (json.peek() === 'n' && json.value() === null) return undefined;
  const pairs: [string, string][] = [];
  eachMember(json, (key) =>
    checkLimit('tensors', pairs.push([key, wellFormed(json.string())]), `the number of keys in ${META_KEY}`),
  );
  return Object.fromEntries(pairs);
}

/** The tensors must fill the rest of the file exactly, so that no byte is hidden or has two meanings. */
function checkCoverage(tensors: Extent[], dataOffset: number, fileLength: number): void {
  const inFileOrder = tensors.toSorted((a, b) => a.byteOffset - b.byteOffset || a.byteLength - b.byteLength);
  let end = dataOffset;
  for (const { name, byteOffset, byteLength } of inFileOrder) {
    if (byteOffset !== end) {
      const fault = byteOffset < end ? 'overlaps another' : 'comes after a hole';
      fail('BAD_DATA', `${tensorLabel(name)} ${fault}: expected it at offset ${end}, found it at ${byteOffset}`);
    }
    end += byteLength;
    if (end > fileLength) {
      fail('TRUNCATED', `${tensorLabel(name)} ends at offset ${end}, but the file has ${fileLength} bytes`);
    }
  }
  if (end < fileLength) fail('BAD_DATA', `the last tensor ends at offset ${end}, but the file has ${fileLength} bytes`);
}

/** Counts the tensors before any is described, since a million descriptions can fill the heap. */
function checkTensorCount(text: string): void {
  const key = '"data_offsets"';
  let count = 0;
  for (let at = text.indexOf(key); at >= 0; at = text.indexOf(key, at + 1)) count++;
  checkLimit('tensors', count, 'the number of tensors');
}

/** Checks a header against the file's length. `head` is the start of the file, and may run past the header. */
export function parseSafetensorsHead(head: Uint8Array, fileLength: number): SafetensorsHead {
  const dataOffset = safetensorsHeadLength(head);
  const text = decodeUtf8(new ByteReader(head, SUBJECT, LENGTH_BYTES).take(dataOffset - LENGTH_BYTES), SUBJECT);
  checkTensorCount(text);
  const json = new JsonText(text, SUBJECT);
  const result: SafetensorsHead = { tensors: [], skipped: [], meta: undefined };
  eachMember(json, (name) => {
    try {
      if (name === META_KEY) result.meta = readMeta(json);
      else readEntry(json, name, dataOffset, result);
    } catch (error) {
      throw withContext(error, name === META_KEY ? name : tensorLabel(name));
    }
    checkLimit('tensors', result.tensors.length + result.skipped.length, 'the number of tensors');
  });
  if (json.peek() !== undefined) json.refuse('the end');
  checkCoverage([...result.tensors, ...result.skipped], dataOffset, fileLength);
  return result;
}

/**
 * Reads the tensors in header order, with `__metadata__` as `meta`. Each is a view on `bytes` if aligned, else a copy.
 *
 * @example
 * const weight = decodeSafetensors(await readFile('model.safetensors')).tensor('embed.weight');
 */
export function decodeSafetensors(bytes: Bytes, options: CopyOptions = {}): TensorMap {
  const copy = copyMode(warnUnknownOptions('decodeSafetensors', options, ['copy']).copy);
  const file = asBytes(bytes);
  const head = decodeFile(file, ['a safetensors file'], () => parseSafetensorsHead(file, file.length));
  const { tensors, skipped, meta } = head;
  for (const { name, reason } of skipped) {
    fail('UNSUPPORTED', `${tensorLabel(name)}: ${reason}; openTensors() of tensorwire/files reads the others`);
  }
  return tensorMap(
    tensors.map((stored) => [stored.name, readStored(file, stored, copy)]),
    meta,
  );
}

function jsonString(text: string): string {
  // JSON.stringify would escape a lone surrogate, which no reader takes.
  encodeUtf8(text);
  return JSON.stringify(text);
}

function metaMember(meta: unknown): string {
  if (Object.prototype.toString.call(meta) !== '[object Object]') {
    fail('UNSUPPORTED', `safetensors holds meta only as an object of strings; got ${describeValue(meta)}`);
  }
  const members = Object.entries(meta as object).map(([key, value]) => {
    if (typeof value === 'string') return `${jsonString(key)}:${jsonString(value)}`;
    return fail('UNSUPPORTED', `safetensors holds only strings in meta; ${quote(key)} is ${describeValue(value)}`);
  });
  checkLimit('tensors', members.length, 'the number of keys in meta');
  return `"${META_KEY}":{${members.join(',')}}`;
}

/**
 * Lays out a file: its head, and the entries in the order in which their bytes must follow.
 * The header keeps the given order; the bytes go widest dtype first, which aligns them all without padding.
 */
export function layOutSafetensors<T extends Described>(
  entries: readonly (readonly [string, T])[],
  meta: unknown,
): { head: Uint8Array; inFileOrder: T[] } {
  checkLimit('tensors', entries.length, 'the number of tensors');
  const inFileOrder = entries.toSorted(([, a], [, b]) => dtypeInfo(b.dtype).size - dtypeInfo(a.dtype).size);
  const spans = new Map<string, string>();
  let end = 0;
  for (const [name, item] of inFileOrder) {
    const begin = end;
    end += byteLengthOf(item);
    spans.set(name, `[${begin},${end}]`);
  }
  const members = entries.map(([name, { dtype, shape }]) => {
    if (name === META_KEY) fail('UNSUPPORTED', `safetensors keeps the name ${quote(name)} for its own use`);
    const tag =
      dtypeInfo(dtype).safetensors ?? fail('UNSUPPORTED', `${tensorLabel(name)}: safetensors has no ${dtype}`);
    return `${jsonString(name)}:{"dtype":"${tag}","shape":[${shape.join(',')}],"data_offsets":${spans.get(name)}}`;
  });
  if (meta !== undefined) members.unshift(metaMember(meta));
  const text = encodeUtf8(`{${members.join(',')}}`);
  const length = alignUp(text.length, LENGTH_BYTES);
  checkLimit('headerBytes', length, `the length of ${SUBJECT}`);
  const head = newBytes(LENGTH_BYTES + length).fill(' '.charCodeAt(0), LENGTH_BYTES + text.length);
  new DataView(head.buffer).setUint32(0, length, true);
  head.set(text, LENGTH_BYTES);
  return { head, inFileOrder: inFileOrder.map(([, item]) => item) };
}

export interface EncodeSafetensorsOptions {
  /** Stored as `__metadata__`. The default is the `meta` of a TensorMap, which must then hold only strings. */
  meta?: Readonly<Record<string, string>>;
}

/**
 * A safetensors file in a new buffer. Names keep their order, and every tensor is aligned.
 *
 * @example
 * await writeFile('model.safetensors', encodeSafetensors({ bias: Float32Array.of(0, 1) }, { meta: { format: 'pt' } }));
 */
export function encodeSafetensors(input: BatchInput, options: EncodeSafetensorsOptions = {}): Uint8Array<ArrayBuffer> {
  const given = warnUnknownOptions('encodeSafetensors', options, ['meta']).meta;
  const meta = given ?? (input instanceof TensorMapBase ? input.meta : undefined);
  const { head, inFileOrder } = layOutSafetensors(loneSources(input, 'safetensors'), meta);
  const file = newBytes(inFileOrder.reduce((sum, source) => sum + byteLengthOf(source), head.length));
  file.set(head);
  let offset = head.length;
  for (const source of inFileOrder) {
    const end = offset + byteLengthOf(source);
    writeSource(source, file.subarray(offset, end));
    offset = end;
  }
  return file;
}
