import { fail } from '../errors.js';
import { type Field, type Item, loadVerified, type Opened, tensorsIn, withLabel } from '../files/model.js';
import { byteLengthOfInput, type Input, withInputs } from '../files/open.js';
import { type Stats, statsOf } from '../files/stats.js';
import { describeFile, dtypeText, fullIndex, shapeText } from '../files/summary.js';
import { bytesIn, elementsIn } from '../files/survey.js';
import { counted, formatBytes, formatCount, formatNumber, printable } from '../files/text.js';
import { typeText, valueText } from '../files/value-text.js';
import { pacer } from '../io/pace.js';
import { byteLengthOf } from '../tensor/raw.js';
import { formatShape } from '../tensor/shape.js';
import { type Io, styled, write } from './io.js';
import { jsonLine, jsonNumber } from './json.js';
import { type ReadFlags, withSources } from './sources.js';
import { tableLines } from './table.js';

export interface InspectFlags extends ReadFlags {
  index?: number;
  all?: boolean;
  stats?: boolean;
  json?: boolean;
}

/** What is printed of an item. It holds none of the item's data, so that listing them all takes little memory. */
interface Listing {
  json: object;
  lines: string[];
}

const TEXT_ROOM = 100;
const META_ROOM = 400;

function statsJson({ min, max, mean, nans, infinities, firstBad }: Stats, isList: boolean): object {
  const figures = { min: jsonNumber(min), max: jsonNumber(max), mean: jsonNumber(mean) };
  return { ...figures, nans, infinities, firstBad: firstBad ? fullIndex(firstBad, isList) : null };
}

function statsCells({ min, max, mean, nans, infinities, firstBad }: Stats, isList: boolean, anyBad: boolean): string[] {
  const bad = [formatCount(infinities), firstBad ? formatShape(fullIndex(firstBad, isList)) : '-'];
  return [...[min, max, mean].map(formatNumber), formatCount(nans), ...(anyBad ? bad : [])];
}

function fieldJson(field: Field, stats: Stats | undefined): object {
  const { name } = field;
  if (field.kind === 'unread') return { name, kind: 'unread', reason: field.reason };
  if (field.kind === 'value') {
    return { name, kind: 'value', type: typeText(field.value), text: valueText(field.value, TEXT_ROOM) };
  }
  const members = field.tensors.map((each) => ({ dtype: each.dtype, shape: each.shape, bytes: byteLengthOf(each) }));
  return {
    name,
    ...(field.list ? { kind: 'list', tensors: members } : { kind: 'tensor', ...members[0] }),
    stats: stats && statsJson(stats, field.list),
  };
}

function fieldRow(field: Field, stats: Stats | undefined, anyBad: boolean): string[] {
  const name = field.name.trim() === field.name && field.name ? field.name : JSON.stringify(field.name);
  if (field.kind === 'unread') return [name, '-', `not read: ${field.reason}`];
  if (field.kind === 'value') return [name, typeText(field.value), valueText(field.value, TEXT_ROOM)];
  const row = [name, dtypeText(field), shapeText(field), formatBytes(bytesIn(field.tensors))];
  return stats ? [...row, ...statsCells(stats, field.list, anyBad)] : row;
}

function linesOf({ fields, meta }: Item, stats: Map<Field, Stats>, io: Io): string[] {
  const tensors = tensorsIn(fields);
  const heads = ['name', 'dtype', 'shape', 'size', ...(stats.size > 0 ? ['min', 'max', 'mean', 'NaNs'] : [])];
  const anyBad = [...stats.values()].some(({ firstBad }) => firstBad);
  if (anyBad) heads.push('infinities', 'first bad');
  const rows = fields.map((field) => fieldRow(field, stats.get(field), anyBad).map(printable));
  const [head, ...lines] = tableLines([heads, ...rows], heads.indexOf('size'));
  const shownHead = tensors.length > 0 ? [styled(io, io.stdout, 'dim', head)] : [];
  const elements = elementsIn(tensors);
  const total = `${counted(tensors.length, 'tensor')}, ${counted(elements, 'element')}, ${formatBytes(bytesIn(tensors))}`;
  const metaText = printable(JSON.stringify(meta) ?? '');
  return [
    ...shownHead,
    ...lines,
    ...(tensors.length > 1 || fields.length === 0 ? [total] : []),
    ...(metaText ? [`meta: ${metaText.slice(0, META_ROOM)}${metaText.length > META_ROOM ? '…' : ''}`] : []),
  ];
}

async function measure(item: Item): Promise<Map<Field, Stats>> {
  const stats = new Map<Field, Stats>();
  for (const field of item.fields) if (field.kind === 'tensors') stats.set(field, await statsOf(field.tensors));
  return stats;
}

async function listItems(opened: Opened, flags: InspectFlags, io: Io): Promise<{ listings: Listing[]; count: number }> {
  const wanted = flags.index ?? 0;
  const listings: Listing[] = [];
  const pace = pacer(io.signal);
  // Where the count is unknown, the walk goes from the start to the end to find it.
  let index = opened.count === undefined ? 0 : wanted;
  for await (const entry of opened.entries(index)) {
    const { label, key } = entry;
    if (flags.all || index === wanted) {
      const item = await (flags.stats ? loadVerified(entry) : withLabel(label, entry.load));
      const stats = flags.stats ? await withLabel(label, () => measure(item)) : new Map<Field, Stats>();
      const { encoding, meta, checksummed = false } = item;
      const fields = item.fields.map((field) => fieldJson(field, stats.get(field)));
      const heading = label ? [styled(io, io.stdout, 'bold', encoding ? `${label}, ${encoding}` : label)] : [];
      const lines = ['', ...heading, ...linesOf(item, stats, io)];
      listings.push({ json: { index, key, encoding, checksummed, meta, fields }, lines });
    }
    index++;
    if (opened.count !== undefined && !flags.all) break;
    await pace();
  }
  const count = opened.count ?? index;
  if (flags.index !== undefined && flags.index >= count) {
    fail('NOT_FOUND', `--index is ${flags.index}, but it holds ${counted(count, opened.unit ?? 'batch')}`);
  }
  return { listings, count };
}

async function describeInput(input: Input, flags: InspectFlags, io: Io): Promise<string[]> {
  const { label, opened } = input;
  const { listings, count } = await withLabel(label, () => listItems(opened, flags, io));
  const bytes = byteLengthOfInput(input);
  if (!flags.json) return [describeFile(opened, count, bytes), ...listings.flatMap((listing) => listing.lines)];
  const items = listings.map(({ json }) => json);
  // An unknown size becomes null.
  return [jsonLine({ format: opened.format, bytes: bytes ?? null, count, items })];
}

/** The `inspect` command. */
export async function inspect(file: string, flags: InspectFlags, io: Io): Promise<void> {
  const lines = await withSources([file], flags, io, ([source], options) =>
    withInputs(options, async (open) => describeInput(await open(source), flags, io)),
  );
  await write(io.stdout, `${lines.join('\n')}\n`);
}
