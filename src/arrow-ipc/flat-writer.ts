// Writes FlatBuffers front to back: a vtable, its table, then whatever the table points to.
// https://flatbuffers.dev/internals/

import type { PartWriter } from '../io/part-writer.js';
import { IPC_CONTINUATION, MetadataVersion } from './messages.js';

type Pointee =
  | string
  | { table: FlatSlots }
  | { tables: readonly FlatSlots[] }
  /** 64-bit integers, or structs of `perItem` of them. */
  | { vector: readonly number[]; perItem: number };

/** A 64-bit integer, or a struct of them. */
type Inline = { inline: readonly number[] };

/** A table's fields by slot. A number serves for any scalar of up to 32 bits, since its low bytes come first. */
export type FlatSlots = readonly (undefined | number | Inline | Pointee)[];

/** Where message bodies start, as the Arrow specification advises. */
export const BODY_ALIGNMENT = 64;

const isInline = (value: FlatSlots[number]): value is Inline => typeof value === 'object' && 'inline' in value;

/** Pads so that what follows the next four bytes lies on a multiple of 8. */
function alignAfterWord(out: PartWriter): void {
  out.align(4);
  if (out.length % 8 === 0) out.skip(4);
}

function writePointee(out: PartWriter, pointer: number, value: Pointee): void {
  if (typeof value !== 'string' && 'table' in value) {
    writeTable(out, pointer, value.table);
    return;
  }
  if (typeof value !== 'string' && 'vector' in value) alignAfterWord(out);
  else out.align(4);
  const head = out.skip(4);
  out.patch(pointer, head - pointer);
  if (typeof value === 'string') {
    out.text(value);
    // The skipped byte is the string's terminator.
    out.patch(head, out.skip(1) - head - 4);
  } else if ('vector' in value) {
    out.patch(head, value.vector.length / value.perItem);
    for (const item of value.vector) out.i64(item);
  } else {
    out.patch(head, value.tables.length);
    const first = out.skip(value.tables.length * 4);
    for (let i = 0; i < value.tables.length; i++) writeTable(out, first + i * 4, value.tables[i]);
  }
}

/** The 64-bit fields come first in the table, which keeps them aligned. */
function writeTable(out: PartWriter, pointer: number, slots: FlatSlots): void {
  let wideBytes = 0;
  for (const value of slots) if (isInline(value)) wideBytes += value.inline.length * 8;
  out.align(2);
  const vtable = out.skip(4);
  let wideAt = 4;
  let narrowAt = 4 + wideBytes;
  for (const value of slots) {
    if (value === undefined) out.u16(0);
    else if (isInline(value)) {
      out.u16(wideAt);
      wideAt += value.inline.length * 8;
    } else {
      out.u16(narrowAt);
      narrowAt += 4;
    }
  }
  out.patch(vtable, (4 + slots.length * 2) | (narrowAt << 16));

  if (wideBytes > 0) alignAfterWord(out);
  else out.align(4);
  const table = out.skip(4);
  out.patch(table, table - vtable);
  out.patch(pointer, table - pointer);
  for (const value of slots) if (isInline(value)) for (const item of value.inline) out.i64(item);
  let field = out.skip(narrowAt - wideAt);
  for (const value of slots) {
    if (value === undefined || isInline(value)) continue;
    if (typeof value === 'number') out.patch(field, value);
    else writePointee(out, field, value);
    field += 4;
  }
}

/** `out` must be at a multiple of 8. */
export function writeFlatBuffer(out: PartWriter, root: FlatSlots): void {
  writeTable(out, out.skip(4), root);
}

/** Writes an IPC message up to its body. */
export function writeMessage(out: PartWriter, kind: number, header: FlatSlots, bodyLength: number): void {
  out.i32(IPC_CONTINUATION);
  const size = out.skip(4);
  const start = out.length;
  writeFlatBuffer(out, [MetadataVersion.v5, kind, { table: header }, { inline: [bodyLength] }]);
  out.align(BODY_ALIGNMENT);
  out.patch(size, out.length - start);
}
