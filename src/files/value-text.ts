import { startsWith } from '../bytes.js';
import { classifyPy } from '../pickle/python-value.js';
import { type DType, dtypeInfo } from '../tensor/dtype.js';
import { formatShape } from '../tensor/shape.js';
import type { Tensor } from '../tensor/types.js';
import { exactValuesOf } from './stats.js';
import { formatBytes } from './text.js';

const BRACKETS = { list: '[]', tuple: '()', set: '{}', dict: '{}' };
/** Each with the offset of its signature. */
const IMAGE_KINDS = {
  PNG: [0, '\x89PNG\r\n'],
  JPEG: [0, '\xff\xd8\xff'],
  GIF: [0, 'GIF8'],
  WebP: [8, 'WEBPVP8'],
} as const;

/** The kind of image file that the bytes are, such as PNG, if any. */
export function imageKindOf(bytes: Uint8Array): string | undefined {
  const codes = (signature: string): number[] => Array.from(signature, (char) => char.charCodeAt(0));
  return Object.entries(IMAGE_KINDS).find(([, [at, signature]]) => startsWith(bytes, codes(signature), at))?.[0];
}

/** Python's name for the type of a value. */
export const typeText = (value: unknown): string => classifyPy(value).kind.replace('none', 'None');

function* piecesOf(value: unknown, room: number): Generator<string> {
  const sorted = classifyPy(value);
  if (sorted.kind === 'none') yield 'None';
  else if (sorted.kind === 'bool') yield sorted.value ? 'True' : 'False';
  else if (sorted.kind === 'int') yield String(sorted.value);
  else if (sorted.kind === 'float')
    yield (Object.is(sorted.value, -0) ? '-0' : String(sorted.value)).replace(/^-?\d+$/, '$&.0');
  else if (sorted.kind === 'str') yield JSON.stringify(sorted.value.slice(0, room));
  else if (sorted.kind === 'tensor') yield `<${sorted.source.dtype} ${formatShape(sorted.source.shape)}>`;
  else if (sorted.kind === 'bytes') {
    const image = imageKindOf(sorted.value);
    const isShortText = sorted.value.length <= room && sorted.value.every((byte) => byte >= 0x20 && byte < 0x7f);
    if (isShortText) yield `b${JSON.stringify(new TextDecoder().decode(sorted.value))}`;
    else yield `<${image ? `${image} image, ` : ''}${formatBytes(sorted.value.length)}>`;
  } else {
    yield BRACKETS[sorted.kind][0];
    for (const [place, member] of (sorted.kind === 'dict' ? sorted.values : sorted.items).entries()) {
      if (place > 0) yield ', ';
      if (sorted.kind === 'dict') yield `${valueText(sorted.keys[place], room)}: `;
      yield* piecesOf(member, room);
    }
    yield BRACKETS[sorted.kind][1];
  }
}

/** A Python value much as Python would print it, cut off after `room` characters. */
export function valueText(value: unknown, room: number): string {
  let text = '';
  for (const piece of piecesOf(value, room)) {
    text += piece;
    if (text.length > room) return `${text.slice(0, room)}…`;
  }
  return text;
}

/** A number of this dtype with all its digits: the shortest text that reads back as it, in float32 for a smaller float. */
export function fullDigits(value: number | bigint, dtype: DType): string {
  if (Object.is(value, -0)) return '-0';
  const { kind, size, lanes } = dtypeInfo(dtype);
  const isNarrow = (kind === 'float' || kind === 'complex') && size / lanes <= 4;
  if (typeof value === 'bigint' || !isNarrow) return String(value);
  for (let digits = 1; digits <= 9; digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === value) return String(short);
  }
  return String(value);
}

/** Each element of a run with all its digits. A complex number is written as in Python: `3-4j`. */
export function elementTexts(run: Tensor): string[] {
  const { dtype } = run;
  const isComplex = dtype === 'complex64' || dtype === 'complex128';
  const parts = Array.from<number | bigint, string>(isComplex ? run.data : exactValuesOf(run), (value) =>
    fullDigits(value, dtype),
  );
  if (!isComplex) return parts;
  return Array.from({ length: parts.length / 2 }, (_, i) => `${parts[2 * i]}+${parts[2 * i + 1]}j`.replace('+-', '-'));
}
