// Finds the members of a zip archive, which fflate then inflates. Its own reader copies stored members, reorders
// names such as "10" and checks no CRC. https://pkware.cachefly.net/webdocs/casestudies/APPNOTE.TXT, section 4.3.
import { Inflate } from 'fflate/browser';
import { ByteReader } from '../byte-reader.js';
import { decodeUtf8, newBytes, startsWith } from '../bytes.js';
import { fail, quote, TensorwireError } from '../errors.js';
import { checkLimit } from '../limits.js';
import { crc32 } from './crc32.js';

const LOCAL_HEADER = [0x50, 0x4b, 3, 4];
const DIRECTORY_ENTRY = [0x50, 0x4b, 1, 2];
const END_RECORD = [0x50, 0x4b, 5, 6];
const END_RECORD_64 = [0x50, 0x4b, 6, 6];
const LOCATOR_64 = [0x50, 0x4b, 6, 7];
const END_RECORD_BYTES = 22;
const LOCATOR_BYTES = 20;
const IN_ZIP64_FIELD = 0xffffffff;
/** A writer that streams sets this flag, and puts a member's CRC and sizes after its data, in up to 24 bytes. */
const DESCRIPTOR_FLAG = 8;
const DESCRIPTOR_BYTES = 24;
export const STORED = 0;
export const DEFLATED = 8;
export const LOCAL_HEADER_BYTES = 30;
/** The longest comment, and the records before it. */
export const ZIP_TAIL_BYTES = 0xffff + END_RECORD_BYTES + LOCATOR_BYTES + 56;

/** Deflate cannot do better than 258 bytes for two bits. */
const MAX_RATIO = 1032;
/** Input goes to fflate in pieces, so that a member which lies about its size is stopped early. */
const INFLATE_STEP_BYTES = 2 ** 14;
/** More than the longest block that gives no output until it is complete. */
const MAX_IDLE_BYTES = 2 ** 18;

export interface ZipDirectory {
  byteOffset: number;
  byteLength: number;
  count: number;
}

export interface ZipMember {
  name: string;
  method: number;
  encrypted: boolean;
  crc: number;
  storedBytes: number;
  byteLength: number;
  headerOffset: number;
  /** Where the next member or the directory starts. */
  endOffset: number;
}

function expectRecord(reader: ByteReader, signature: number[], record: string): void {
  if (!startsWith(reader.take(signature.length), signature)) fail('BAD_DATA', `the zip's ${record} has no signature`);
}

/** Locates the directory from the last ZIP_TAIL_BYTES of the file. */
export function findZipDirectory(tail: Uint8Array, fileLength: number): ZipDirectory {
  const endsHere = (at: number): boolean =>
    startsWith(tail, END_RECORD, at) && at + END_RECORD_BYTES + tail[at + 20] + 256 * tail[at + 21] <= tail.length;
  let at = tail.length - END_RECORD_BYTES;
  while (at >= 0 && !endsHere(at)) at--;
  if (at < 0) fail('TRUNCATED', 'the zip has no end record: it is cut short, or is not a zip');
  const spare = tail.length - (at + END_RECORD_BYTES + tail[at + 20] + 256 * tail[at + 21]);
  if (spare > 0) fail('BAD_DATA', `${spare} bytes come after the zip's end record`);
  const tailOffset = fileLength - tail.length;
  const reader = new ByteReader(tail, "the zip's end record", at + 10);
  let directory = { count: reader.u16(), byteLength: reader.u32(), byteOffset: reader.u32() };
  if (startsWith(tail, LOCATOR_64, at - LOCATOR_BYTES)) {
    const locatorAt = at - LOCATOR_BYTES;
    reader.position = locatorAt + 8;
    at = reader.u64() - tailOffset;
    if (!startsWith(tail, END_RECORD_64, at)) fail('BAD_DATA', `no zip64 end record at offset ${at + tailOffset}`);
    reader.position = at + END_RECORD_64.length;
    const recordEnd = reader.u64() + reader.position;
    if (recordEnd !== locatorAt) fail('BAD_DATA', `${locatorAt - recordEnd} bytes come after the zip64 end record`);
    reader.position = at + 32;
    directory = { count: reader.u64(), byteLength: reader.u64(), byteOffset: reader.u64() };
  }
  const end = directory.byteOffset + directory.byteLength;
  if (end !== tailOffset + at) {
    fail('BAD_DATA', `the zip's directory should end at offset ${tailOffset + at}, but claims to end at ${end}`);
  }
  checkLimit('tensors', directory.count, 'the number of members');
  checkLimit('headerBytes', directory.byteLength, "the length of the zip's directory");
  return directory;
}

function zip64Field(extra: Uint8Array): ByteReader {
  const reader = new ByteReader(extra, "a member's zip64 field");
  for (;;) {
    const id = reader.u16();
    const field = reader.take(reader.u16());
    if (id === 1) return new ByteReader(field, reader.subject);
  }
}

function readEntry(reader: ByteReader): ZipMember {
  expectRecord(reader, DIRECTORY_ENTRY, 'directory entry');
  reader.skip(4);
  const encrypted = (reader.u16() & 1) === 1;
  const method = reader.u16();
  reader.skip(4);
  const [crc, stored, inflated] = [reader.u32(), reader.u32(), reader.u32()];
  const [nameLength, extraLength, commentLength] = [reader.u16(), reader.u16(), reader.u16()];
  reader.skip(8);
  const offset = reader.u32();
  const name = decodeUtf8(reader.take(nameLength), "a zip member's name");
  const extra = reader.take(extraLength);
  reader.skip(commentLength);
  let wide: ByteReader | undefined;
  const [byteLength, storedBytes, headerOffset] = [inflated, stored, offset].map((narrow) => {
    if (narrow !== IN_ZIP64_FIELD) return narrow;
    wide ??= zip64Field(extra);
    return wide.u64();
  });
  return { name, method, encrypted, crc, storedBytes, byteLength, headerOffset, endOffset: 0 };
}

/** The members in directory order. They may not overlap, so that a small file cannot stand for many large ones. */
export function parseZipDirectory(bytes: Uint8Array, directory: ZipDirectory): ZipMember[] {
  const reader = new ByteReader(bytes, "the zip's directory");
  const members: ZipMember[] = [];
  while (members.length < directory.count) members.push(readEntry(reader));
  if (reader.remaining > 0)
    fail('BAD_DATA', `the zip's directory has more than the ${members.length} members it counts`);
  let endOffset = directory.byteOffset;
  for (const member of members.toSorted((a, b) => b.headerOffset - a.headerOffset)) {
    if (member.headerOffset + LOCAL_HEADER_BYTES + member.storedBytes > endOffset) {
      fail('BAD_DATA', `member ${quote(member.name)} runs past offset ${endOffset}, where the next record starts`);
    }
    member.endOffset = endOffset;
    endOffset = member.headerOffset;
  }
  if (endOffset > 0) fail('BAD_DATA', `the zip starts with ${endOffset} bytes that belong to no member`);
  return members;
}

/** The members of a zip that is in memory. */
export function zipMembers(file: Uint8Array): ZipMember[] {
  const directory = findZipDirectory(file.subarray(-ZIP_TAIL_BYTES), file.length);
  return parseZipDirectory(file.subarray(directory.byteOffset, directory.byteOffset + directory.byteLength), directory);
}

/** How much of a member's record `localHeaderLength` needs. A character of the name takes up to three bytes. */
export const mostHeaderBytes = ({ name }: ZipMember): number => LOCAL_HEADER_BYTES + 3 * name.length;

/** Checks the local header that `record` starts with, and gives the offset of the member's bytes from there. */
export function localHeaderLength(record: Uint8Array, member: ZipMember): number {
  const { method, storedBytes, byteLength } = member;
  if (member.encrypted) fail('UNSUPPORTED', 'it is encrypted');
  if (method !== STORED && method !== DEFLATED) {
    fail('UNSUPPORTED', `expected zip method 0 (stored) or 8 (deflate); found ${method}`);
  }
  if (method === STORED ? byteLength !== storedBytes : byteLength > storedBytes * MAX_RATIO) {
    fail('BAD_DATA', `${storedBytes} stored bytes cannot hold the ${byteLength} that it claims`);
  }
  const reader = new ByteReader(record, 'its local header');
  expectRecord(reader, LOCAL_HEADER, 'local header');
  reader.skip(2);
  const hasDescriptor = (reader.u16() & DESCRIPTOR_FLAG) !== 0;
  reader.skip(18);
  const [nameLength, extraLength] = [reader.u16(), reader.u16()];
  const name = decodeUtf8(reader.take(nameLength), 'the name in its local header');
  if (name !== member.name) fail('BAD_DATA', `its local header has another name, ${quote(name)}`);
  const length = reader.position + extraLength;
  const spare = member.endOffset - (member.headerOffset + length + storedBytes);
  if (spare < 0) fail('BAD_DATA', `it runs past offset ${member.endOffset}, where the next record starts`);
  if (spare > (hasDescriptor ? DESCRIPTOR_BYTES : 0)) fail('BAD_DATA', `${spare} bytes after it belong to no member`);
  return length;
}

/** A view on a member's bytes as stored. `record` starts at its local header; a short one gives a short result. */
function storedPart(record: Uint8Array, member: ZipMember): Uint8Array {
  const start = localHeaderLength(record, member);
  return record.subarray(start, start + member.storedBytes);
}

/** Inflates at most `wanted` bytes. `found` goes past that if the stream holds more. */
function inflateUpTo(deflated: Uint8Array, wanted: number): { bytes: Uint8Array; found: number } {
  const bytes = newBytes(wanted);
  let found = 0;
  let idleBytes = 0;
  const inflater = new Inflate((chunk) => {
    if (found < wanted) bytes.set(chunk.subarray(0, wanted - found), found);
    found += chunk.length;
    if (chunk.length > 0) idleBytes = 0;
  });
  try {
    for (let at = 0; at < deflated.length && found <= wanted; at += INFLATE_STEP_BYTES) {
      idleBytes += INFLATE_STEP_BYTES;
      if (idleBytes > MAX_IDLE_BYTES) fail('BAD_DATA', `its deflate stream stops giving bytes after ${found}`);
      inflater.push(deflated.subarray(at, at + INFLATE_STEP_BYTES));
    }
  } catch (cause) {
    if (cause instanceof TensorwireError) throw cause;
    fail('BAD_DATA', `its deflate stream is damaged after ${found} bytes`, cause);
  }
  return { bytes: bytes.subarray(0, found), found };
}

/** Up to `length` of a member's first bytes, unchecked, from the start of its record. */
export function memberStart(record: Uint8Array, member: ZipMember, length: number): Uint8Array {
  const stored = storedPart(record, member);
  return member.method === STORED ? stored : inflateUpTo(stored, Math.min(length, member.byteLength)).bytes;
}

/** Compares the CRC of a member's content with the one that the directory states. */
export function checkCrc(crc: number, member: ZipMember): void {
  if (crc !== member.crc) {
    fail('CHECKSUM_MISMATCH', `expected the CRC-32 ${member.crc.toString(16)}, found ${crc.toString(16)}`);
  }
}

/** A member's checked content: a view on `record` if it is stored, else new bytes. */
export function memberContent(record: Uint8Array, member: ZipMember, hasCrc = true): Uint8Array {
  const stored = storedPart(record, member);
  const { bytes, found } =
    member.method === STORED ? { bytes: stored, found: stored.length } : inflateUpTo(stored, member.byteLength);
  if (found !== member.byteLength) {
    fail('BAD_DATA', `expected ${member.byteLength} bytes, found ${found > member.byteLength ? 'more' : found}`);
  }
  if (hasCrc) checkCrc(crc32(bytes), member);
  return bytes;
}
