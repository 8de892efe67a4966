import {
  type Difference,
  type DiffOptions,
  type DiffResult,
  diffSources,
  type ElementError,
  type Where,
} from '../files/diff.js';
import { counted, formatCount, formatNumber, printable } from '../files/text.js';
import { formatShape } from '../tensor/shape.js';
import { FilesDiffer, type Io, styled, write } from './io.js';
import { jsonLine, jsonNumber } from './json.js';
import { withSources } from './sources.js';

export type DiffFlags = DiffOptions & { json?: boolean };

function errorText({ error, index, a, b }: ElementError): string {
  return `${formatNumber(error)} at ${formatShape(index)}: ${a} against ${b}`;
}

function whereText({ item, name, member }: Where & { member?: number }, unit: DiffResult['unit']): string {
  const parts = [
    unit && item !== undefined && `${unit} ${item}`,
    name === '' ? '""' : name,
    member !== undefined && `member ${member}`,
  ];
  return parts.filter(Boolean).join(', ');
}

function differenceText(found: Difference, unit: DiffResult['unit']): string {
  const pair = `${found.a ?? 'nothing'} against ${found.b ?? 'nothing'}`;
  switch (found.kind) {
    case 'count':
      return `${counted(found.a, unit ?? 'batch')} against ${formatCount(found.b)}`;
    case 'missing':
      return `only in ${found.a ? 'A' : 'B'} (${found.a ?? found.b})`;
    case 'unread':
      return `not compared, since it cannot be read in ${found.a && found.b ? 'either' : found.a ? 'A' : 'B'}: ${found.a ?? found.b}`;
    case 'type':
      return pair;
    case 'shape':
      return `shape ${formatShape(found.a)} against ${formatShape(found.b)}`;
    case 'meta':
    case 'value':
      return `${found.kind}${found.path} is ${pair}`;
    case 'elements': {
      const share = `${formatCount(found.count)} of ${counted(found.total, 'value')}`;
      return `${share} ${found.count === 1 ? 'differs' : 'differ'}; the largest error is ${errorText(found)}`;
    }
    default:
      return `${found.kind} ${pair}`;
  }
}

function linesOf({ unit, tensors, values, largest, differenceCount, differences }: DiffResult, io: Io): string[] {
  const lines = differences.map((found) =>
    [whereText(found, unit), differenceText(found, unit)].filter(Boolean).join(': '),
  );
  if (differenceCount > differences.length) lines.push(`and ${formatCount(differenceCount - differences.length)} more`);
  if (largest && !differences.some(({ kind }) => kind === 'elements') && differenceCount === differences.length) {
    lines.push(`${whereText(largest, unit)}: the largest error, within the tolerance, is ${errorText(largest)}`);
  }
  const compared = `compared ${counted(tensors, 'tensor')}, ${counted(values, 'value')}`;
  const verdict =
    differenceCount > 0
      ? `${styled(io, io.stdout, 'red', 'Different')}: ${counted(differenceCount, 'difference')}; ${compared}`
      : `${styled(io, io.stdout, 'green', 'OK')}: no differences; ${compared}`;
  return [...lines.map(printable), verdict];
}

function jsonOf({ tensors, values, largest, differenceCount, differences }: DiffResult): object {
  const exact = <T extends ElementError>(found: T) => ({ ...found, error: jsonNumber(found.error) });
  return {
    equal: differenceCount === 0,
    tensors,
    values,
    largest: largest ? exact(largest) : null,
    differenceCount,
    differences: differences.map((found) => (found.kind === 'elements' ? exact(found) : found)),
  };
}

/** The `diff` command. */
export async function diff(a: string, b: string, { json, ...flags }: DiffFlags, io: Io): Promise<void> {
  const result = await withSources([a, b], flags, io, ([x, y], options) => diffSources(x, y, { ...flags, ...options }));
  const lines = json ? [jsonLine(jsonOf(result))] : linesOf(result, io);
  // A reader that leaves early, such as `head`, must not turn a difference into success.
  await write(io.stdout, `${lines.join('\n')}\n`).catch((error) => error.code === 'EPIPE' || Promise.reject(error));
  if (result.differenceCount > 0) throw new FilesDiffer();
}
