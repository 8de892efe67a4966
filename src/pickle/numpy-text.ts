// numpy's arrays of strings. `U5` holds five UTF-32 code points an item and `S5` five bytes, both padded with zeros.
import { fail, quote } from '../errors.js';
import { elementCount, formatShape } from '../tensor/shape.js';
import type { PyInput } from './python-value.js';
import { type ValueTally, Weight } from './value-tally.js';

const TEXT_DTYPE = /^([<>|=]?)([US])(\d+)$/;

export interface ItemLayout {
  readonly shape: readonly number[];
  /** In items. */
  readonly strides: readonly number[];
}

/** Whether numpy's name for a dtype is one of strings or bytes. */
export const isTextDType = (descr: string): boolean => TEXT_DTYPE.test(descr);

/** The items of an array as nested lists, as numpy's `tolist` gives them. */
export function nestedList(layout: ItemLayout, tally: ValueTally, itemAt: (place: number) => PyInput): PyInput {
  const { shape, strides } = layout;
  const nest = (axis: number, place: number): PyInput => {
    if (axis === shape.length) return itemAt(place);
    tally.add(Weight.sequence + shape[axis]);
    return Array.from({ length: shape[axis] }, (_, index) => nest(axis + 1, place + index * strides[axis]));
  };
  return nest(0, 0);
}

function utf32Text(bytes: Uint8Array, littleEndian: boolean): string {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  let end = bytes.length;
  while (end > 0 && view.getUint32(end - 4) === 0) end -= 4;
  const characters: string[] = [];
  for (let at = 0; at < end; at += 4) {
    const code = view.getUint32(at, littleEndian);
    if (code > 0x10ffff) fail('BAD_DATA', `an array of strings has the code ${code}, which is no character`);
    characters.push(String.fromCodePoint(code));
  }
  return characters.join('');
}

/** An array whose dtype passes `isTextDType`, as nested lists of text, or of views on `data` for byte strings. */
export function textArray(descr: string, layout: ItemLayout, data: Uint8Array, tally: ValueTally): PyInput {
  const [, order, kind, length] = TEXT_DTYPE.exec(descr) as RegExpExecArray;
  const itemBytes = Number(length) * (kind === 'U' ? 4 : 1);
  const expected = elementCount(layout.shape) * itemBytes;
  if (data.length !== expected) {
    const array = `the ${quote(descr)} array ${formatShape(layout.shape)}`;
    fail('BAD_DATA', `${array} takes ${expected} bytes, but its data has ${data.length}`);
  }
  return nestedList(layout, tally, (place) => {
    tally.add(Weight.scalar + (itemBytes >>> 6));
    const item = data.subarray(place * itemBytes, (place + 1) * itemBytes);
    return kind === 'U' ? utf32Text(item, order !== '>') : item.subarray(0, item.findLastIndex(Boolean) + 1);
  });
}
