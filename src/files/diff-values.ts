// Compares Python values that hold no tensor, and `meta`.
import { startsWith } from '../bytes.js';
import { classifyPy, type PyKind } from '../pickle/python-value.js';
import { bytesOf } from '../tensor/raw.js';
import type { Tensor } from '../tensor/types.js';
import { errorBetween, isTolerated, type Tolerance } from './diff-elements.js';
import { valueText } from './value-text.js';

/** The first place where two values differ, such as `["size"][1]`, and what each has there; null for nothing. */
export interface ValueDifference {
  path: string;
  a: string | null;
  b: string | null;
}

const TEXT_ROOM = 60;
/** How much of the equal start of two texts is shown. */
const LEAD = 20;

/** Text that two dict keys or set members share only if they are equal. */
function identityOf(value: unknown): string {
  const sorted = classifyPy(value);
  if (sorted.kind === 'bytes') return `b${sorted.value.join('.')}`;
  if (sorted.kind === 'tensor') return `${sorted.source.dtype}:${bytesOf(value as Tensor).join('.')}`;
  if (sorted.kind === 'set') return `{${sorted.items.map(identityOf).sort()}}`;
  if ('items' in sorted) return `(${sorted.items.map(identityOf)})`;
  return valueText(value, Number.POSITIVE_INFINITY);
}

/** A container's members by their keys' identity, each with its key. */
function membersOf(sorted: PyKind): Map<string | number, [key: unknown, member: unknown]> | undefined {
  if (sorted.kind === 'dict') return new Map(sorted.keys.map((key, i) => [identityOf(key), [key, sorted.values[i]]]));
  if (sorted.kind === 'list' || sorted.kind === 'tuple') return new Map(sorted.items.map((item, i) => [i, [i, item]]));
}

function areEqual(a: unknown, b: unknown, tolerance: Tolerance): boolean {
  const [x, y] = [classifyPy(a), classifyPy(b)];
  if ((x.kind === 'int' || x.kind === 'float') && (y.kind === 'int' || y.kind === 'float')) {
    return isTolerated(errorBetween(x.value, y.value), Math.abs(Number(y.value)), tolerance);
  }
  if (x.kind === 'bytes' && y.kind === 'bytes')
    return x.value.length === y.value.length && startsWith(x.value, y.value);
  return x.kind === y.kind && (x.kind === 'set' ? identityOf(a) === identityOf(b) : a === b);
}

/** Long texts and bytes are shown from near their first difference, since their starts may be the same. */
function describe(a: unknown, b: unknown): ValueDifference {
  const text = (value: unknown): string | null => (value === undefined ? null : valueText(value, TEXT_ROOM));
  const areTexts = typeof a === 'string' && typeof b === 'string';
  if (text(a) !== text(b) || !(areTexts || (a instanceof Uint8Array && b instanceof Uint8Array))) {
    return { path: '', a: text(a), b: text(b) };
  }
  let at = 0;
  while (a[at] === b[at]) at++;
  if (!areTexts) return { path: `[${at}]`, a: text(a[at]), b: text(b[at]) };
  const start = Math.max(at - LEAD, 0);
  return { path: `[${start}:]`, a: text(a.slice(start)), b: text(b.slice(start)) };
}

/** Numbers match within the tolerance, whether ints or floats. The order of a dict or a set does not count. */
export function compareValues(a: unknown, b: unknown, tolerance: Tolerance): ValueDifference | undefined {
  if (a === undefined || b === undefined) return a === b ? undefined : describe(a, b);
  const [x, y] = [classifyPy(a), classifyPy(b)];
  const [xMembers, yMembers] = x.kind === y.kind ? [membersOf(x), membersOf(y)] : [];
  if (!xMembers || !yMembers) return areEqual(a, b, tolerance) ? undefined : describe(a, b);
  for (const [identity, [key]] of new Map([...xMembers, ...yMembers])) {
    const found = compareValues(xMembers.get(identity)?.[1], yMembers.get(identity)?.[1], tolerance);
    if (found) return { ...found, path: `[${valueText(key, TEXT_ROOM)}]${found.path}` };
  }
}
