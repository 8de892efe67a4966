// Plain readers, written from each format's specification, that judge what the library accepts. Each takes a list of
// Buffers. It throws where the input breaks a rule, and gives the right result, or nothing where it has no opinion.
import assert from 'node:assert';
import { inflateRawSync } from 'node:zlib';
import { Message, MessageHeader, MetadataVersion } from 'apache-arrow';
import { decompress } from 'fzstd';
import { xxh3 } from '../../src/kernel/checksum.ts';
import { DTYPES } from '../support/random.ts';

const rule = (holds, problem) => holds || assert.fail(problem);
const utf8 = (bytes) => new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes);
const byteLengthOf = (dtype, shape) =>
  Number(shape.reduce((product, n) => product * BigInt(n), BigInt(DTYPES[dtype][1])));

function part(bytes, start, length) {
  rule(
    start >= 0 && length >= 0 && start + length <= bytes.length,
    `no ${length} bytes at ${start} of ${bytes.length}`,
  );
  return bytes.subarray(start, start + length);
}

/** Reads little-endian numbers and runs of bytes in turn. */
function cursor(bytes, start = 0) {
  const self = {
    at: start,
    take(length) {
      self.at += length;
      return part(bytes, self.at - length, length);
    },
    number: (width) => (width === 8 ? Number(self.take(8).readBigUInt64LE()) : self.take(width).readUIntLE(0, width)),
    numbers: (...widths) => widths.map(self.number),
  };
  return self;
}

const SEGMENT_BYTES = 2 ** 18;

/** The bytes of the next tensor of a compressed message, by its coding and from its frames. */
function expanded(codings, stored, dtype, byteLength) {
  stored.at = Math.ceil(stored.at / 16) * 16;
  const [planes, row] = codings.numbers(2, 2);
  rule(row === 0 || (planes === 1 && row >= 16 && row <= 32_768), 'a bad row');
  if (planes === 0) return stored.take(byteLength);
  rule(planes === DTYPES[dtype][0].BYTES_PER_ELEMENT, 'a wrong number of planes');
  const data = Buffer.alloc(byteLength);
  for (let start = 0; start < byteLength; start += SEGMENT_BYTES) {
    const segment = data.subarray(start, start + SEGMENT_BYTES);
    for (let plane = 0; plane < planes; plane++) {
      const bytes = decompress(stored.take(codings.number(4)));
      rule(bytes.length * planes === segment.length, 'a frame of another size');
      for (let i = 0; i < bytes.length; i++) segment[i * planes + plane] = bytes[i];
    }
    for (let at = row; row > 0 && at < segment.length; at++) segment[at] += segment[at - row];
  }
  return data;
}

/** A message in tensorwire's own framing, as docs/format.md has it. */
export function messageReference([bytes]) {
  const table = part(bytes, 432, bytes.readUInt32LE(408));
  const payload = part(bytes, 416 + bytes.readUInt32LE(352), bytes.readUInt32LE(360));
  const reader = cursor(table);
  const [magic, version, flags, , , payloadBytes] = reader.numbers(4, 2, 2, 8, 8, 8);
  if (version !== 1 && version !== 2) return undefined;
  const [nameCount, tensorCount, dimCount, nameBytes, metaBytes, codingBytes] = reader.numbers(4, 4, 4, 4, 4, 4);
  rule(magic === 0x52495754 && [0, 3].includes(flags), 'a bad head');
  rule(version === 2 || (codingBytes === 0 && payloadBytes === payload.length), 'a bad head');
  const [codings, stored] = [cursor(table, table.length - codingBytes), cursor(payload)];
  const sums = flags ? [xxh3(table.subarray(16)), xxh3(payload)] : [0n, 0n];
  rule(sums[0] === table.readBigUInt64LE(8) && sums[1] === table.readBigUInt64LE(16), 'a wrong checksum');
  const records = Array.from({ length: tensorCount }, () => reader.numbers(8, 4, 2, 2));
  const dims = Array.from({ length: dimCount }, () => reader.number(8));
  let [end, nextDim] = [0, 0];
  const tensors = records.map(([offset, firstDim, code, rank]) => {
    rule(offset >= end && offset % 16 === 0 && firstDim === nextDim, 'a tensor out of place');
    rule(version === 1 || offset < end + 16, 'a gap');
    nextDim += rank;
    const [dtype, shape] = [Object.keys(DTYPES)[code], dims.slice(firstDim, nextDim)];
    end = offset + byteLengthOf(dtype, shape);
    return {
      dtype,
      shape,
      data: version === 1 ? part(payload, offset, end - offset) : expanded(codings, stored, dtype, end - offset),
    };
  });
  rule(
    version === 1 || (codings.at === table.length && stored.at === payload.length && end === payloadBytes),
    'unused bytes',
  );
  const entries = Array.from({ length: nameCount }, () => reader.numbers(4, 4));
  const namesAt = reader.at;
  const batch = new Map();
  for (const [length, count] of entries) {
    batch.set(utf8(reader.take(length)), count === 0xffffffff ? tensors.shift() : tensors.splice(0, count));
  }
  const isUsedUp = tensors.length === 0 && nextDim === dimCount && reader.at === namesAt + nameBytes;
  rule(
    isUsedUp && batch.size === nameCount && reader.at + metaBytes + codingBytes === table.length,
    'counts that do not add up',
  );
  return Object.assign(batch, { meta: metaBytes ? JSON.parse(utf8(reader.take(metaBytes))) : undefined });
}

const TAGS = 'BOOL U8 U16 U32 U64 I8 I16 I32 I64 F8_E4M3 F8_E5M2 F16 BF16 F32 F64 C64'.split(' ');

export function safetensorsReference([bytes]) {
  const reader = cursor(bytes);
  const { __metadata__: meta, ...header } = JSON.parse(utf8(reader.take(reader.number(8))));
  const data = bytes.subarray(reader.at);
  const spans = ([, { data_offsets: first }], [, { data_offsets: second }]) =>
    first[0] - second[0] || first[1] - second[1];
  const entries = Object.entries(header).sort(spans);
  if (entries.some(([, { dtype }]) => !TAGS.includes(dtype))) return undefined;
  let end = 0;
  const tensors = entries.map(([name, { dtype: tag, shape, data_offsets: offsets }]) => {
    const dtype = Object.keys(DTYPES)[TAGS.indexOf(tag)];
    const start = end;
    end += byteLengthOf(dtype, shape);
    rule(offsets[0] === start && offsets[1] === end, 'a hole or an overlap');
    return [name, { dtype, shape, data: part(data, start, end - start) }];
  });
  rule(end === data.length, 'bytes after the last tensor');
  return Object.assign(new Map(tensors), { meta: meta ?? undefined });
}

/** The elements of a strided view in C order. `offset` and `strides` count elements. */
export function gather(bytes, { dtype, shape, strides, offset = 0 }) {
  const size = DTYPES[dtype][1];
  rule(strides.length === shape.length, 'not one stride for each axis');
  const visit = (axis, at) =>
    axis === shape.length
      ? [part(bytes, at * size, size)]
      : Array.from({ length: shape[axis] }, (_, i) => visit(axis + 1, at + i * strides[axis])).flat();
  return { dtype, shape, data: Buffer.concat(shape.includes(0) ? [] : visit(0, offset)) };
}

const NUMPY_KINDS = { i: 'int', u: 'uint', f: 'float', c: 'complex' };

export function npyReference([bytes]) {
  const reader = cursor(bytes, 8);
  const header = reader.take(reader.number(bytes[6] === 1 ? 2 : 4)).toString();
  const [, order, kind, size] = /descr['"]\s*:\s*u?['"]([<>|=]?)([biufc])(\d+)['"]/.exec(header) ?? [];
  if (!kind) return undefined;
  const dtype = kind === 'b' ? 'bool' : NUMPY_KINDS[kind] + size * 8;
  const shape = (/shape['"]\s*:\s*\((.*?)\)/s.exec(header)[1].match(/\d+/g) ?? []).map(Number);
  const data = Buffer.from(bytes.subarray(reader.at));
  rule(data.length === byteLengthOf(dtype, shape), 'data of another length');
  const width = DTYPES[dtype][0].BYTES_PER_ELEMENT;
  if (order === '>' && width > 1) data[`swap${width * 8}`]();
  const faster = (axis) => (/:\s*True/.test(header) ? shape.slice(0, axis) : shape.slice(axis + 1));
  return gather(data, { dtype, shape, strides: shape.map((_, axis) => faster(axis).reduce((a, b) => a * b, 1)) });
}

/** CRC-32, a bit at a time. */
function crcOf(bytes) {
  let crc = -1;
  for (const byte of bytes) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  }
  return ~crc >>> 0;
}

/** zlib refuses some deflate streams that give the right bytes, and zip64 is not read here. */
export function npzReference([bytes]) {
  if (bytes.includes('PK\x06\x06')) return undefined;
  const [count, , directoryAt] = cursor(bytes, bytes.lastIndexOf('PK\x05\x06') + 10).numbers(2, 4, 4);
  const directory = cursor(bytes, directoryAt);
  const members = new Map();
  for (let i = 0; i < count; i++) {
    const [, , method, , crc, storedBytes, length] = directory.numbers(4, 6, 2, 4, 4, 4, 4);
    const [nameLength, extraLength, commentLength, , headerAt] = directory.numbers(2, 2, 2, 8, 4);
    const name = utf8(directory.take(nameLength));
    directory.take(extraLength + commentLength);
    if ([storedBytes, length, headerAt].includes(0xffffffff) || name.endsWith('/')) return undefined;
    const [localName, localExtra] = cursor(bytes, headerAt + 26).numbers(2, 2);
    let content = part(bytes, headerAt + 30 + localName + localExtra, storedBytes);
    try {
      if (method !== 0) content = inflateRawSync(content);
    } catch {
      return undefined;
    }
    rule(content.length === length && crcOf(content) === crc, 'a wrong size or CRC');
    members.set(name.replace(/\.npy$/, ''), npyReference([content]));
  }
  return [...members.values()].includes(undefined) ? undefined : members;
}

function inflateLz4Block(block, out) {
  const reader = cursor(block);
  const lengthFrom = (nibble) => {
    let length = nibble;
    for (let more = nibble === 15 ? 255 : 0; more === 255; length += more) more = reader.number(1);
    return length;
  };
  for (;;) {
    const token = reader.number(1);
    for (const byte of reader.take(lengthFrom(token >> 4))) out.push(byte);
    if (reader.at === block.length) return;
    const distance = reader.number(2);
    rule(distance > 0 && distance <= out.length, 'a match outside the output');
    for (let left = lengthFrom(token & 15) + 4; left > 0; left--) out.push(out[out.length - distance]);
  }
}

/** An Arrow buffer of LZ4 frames. Checksums are passed over. */
export function lz4Reference([bytes]) {
  if (bytes.length === 0 || bytes.readBigInt64LE() === -1n) return bytes.subarray(8);
  const reader = cursor(bytes, 8);
  const frames = [];
  while (reader.at < bytes.length) {
    if (reader.number(4) !== 0x184d2204) return undefined;
    const flags = reader.number(1);
    reader.take(flags & 8 ? 10 : 2);
    const out = [];
    for (let size = reader.number(4); size !== 0; size = reader.number(4)) {
      const block = reader.take(size % 2 ** 31);
      if (size < 2 ** 31) inflateLz4Block(block, out);
      else for (const byte of block) out.push(byte);
      reader.take(flags & 16 ? 4 : 0);
    }
    reader.take(flags & 4);
    frames.push(Buffer.from(out));
  }
  const whole = Buffer.concat(frames);
  rule(BigInt(whole.length) === bytes.readBigInt64LE(), 'another length than the stated one');
  return whole;
}

/** Checks the record batches of an Arrow stream as apache-arrow reads their headers. It has no opinion on values. */
export function arrowReference([bytes]) {
  const reader = cursor(bytes);
  while (reader.at + 8 <= bytes.length && reader.number(4) === 0xffffffff) {
    const header = reader.take(reader.number(4));
    let message;
    let batch;
    try {
      message = Message.decode(header);
      if (message.headerType === MessageHeader.RecordBatch) batch = message.header();
    } catch {
      return;
    }
    // Before V4 a buffer had one more field, which apache-arrow still skips.
    if (message.version < MetadataVersion.V4) return;
    const body = reader.take(message.bodyLength);
    for (const { offset, length } of batch?.buffers ?? []) part(body, offset, length);
    for (const { length, nullCount } of batch?.nodes ?? []) rule(nullCount <= length, 'more nulls than values');
  }
}

/** A UTF-8 array that JSON.parse reads as Python does: with no long integer and none of Python's words. */
export function annotationsReference([bytes]) {
  if (bytes[0] !== 0x5b || bytes[1] === 0) return undefined;
  const text = utf8(bytes);
  return /\d{16}|NaN|Infinity/.test(text) ? undefined : JSON.parse(text);
}
