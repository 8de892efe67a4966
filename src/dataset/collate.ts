// Turns the records of one step into the input of `encode`. What a field becomes depends on the options, not on sizes.
import { describeValue, fail, quote, within } from '../errors.js';
import { namedValues } from '../tensor/batch-input.js';
import { type StackOptions, stack } from '../tensor/stack.js';
import type { Json, TensorInput } from '../tensor/types.js';
import { type Fields, isTensorMap, metaFields, splitRecord } from './fields.js';

/** How a tensor field is joined: as a list, which is the default, or stacked along a new first axis. */
export type Collation = 'list' | 'stack' | { pad: number | bigint | boolean };

/** One record of a batch, split into its fields. */
export interface Row extends Fields {
  /** The record's index in its dataset. */
  index: number;
}

/** Checks the `collate` option, and gives it as a Map. */
export function readCollations(collate: unknown = {}): Map<string, Collation> {
  if (typeof collate !== 'object' || collate === null || Array.isArray(collate)) {
    fail('INVALID_ARGUMENT', `collate must be an object with a member for each field; got ${describeValue(collate)}`);
  }
  const { names, values } = namedValues(collate);
  values.forEach((how, place) => {
    if (how === 'list' || how === 'stack' || (how as StackOptions | null)?.pad !== undefined) return;
    const expected = `collate of ${quote(names[place])} must be 'list', 'stack' or { pad }`;
    fail('INVALID_ARGUMENT', `${expected}; got ${describeValue(how)}`);
  });
  return new Map(names.map((name, place) => [name, values[place] as Collation]));
}

/** Splits the record at `index` into its fields. */
export function toRow(record: unknown, index: number): Row {
  const { tensors, meta } = isTensorMap(record) ? { tensors: record, meta: metaFields(record) } : splitRecord(record);
  return { tensors, meta, index };
}

const metaOf = ({ meta }: Row, name: string): Json | undefined => (Object.hasOwn(meta, name) ? meta[name] : undefined);

function requiredMeta(row: Row, name: string): Json {
  const value = metaOf(row, name);
  if (value === undefined) fail('INVALID_ARGUMENT', `expected it in every record, but record ${row.index} lacks it`);
  return value;
}

/** An empty list went to `meta`, since nothing in it says that it is for tensors. */
function tensorsOf(row: Row, name: string): TensorInput | TensorInput[] {
  const tensors = row.tensors.get(name);
  if (tensors) return tensors;
  const value = requiredMeta(row, name);
  if (Array.isArray(value) && value.length === 0) return [];
  const found = `record ${row.index} has ${describeValue(value)}`;
  return fail('INVALID_ARGUMENT', `expected a tensor or bytes, but ${found}; make it a tensor in map`);
}

/** Joins the records of a batch, field by field. */
export function collateRows(rows: readonly Row[], collations: ReadonlyMap<string, Collation>): Fields {
  const tensors = new Map<string, TensorInput | TensorInput[]>();
  const meta = new Map<string, Json>();
  for (const name of new Set([...rows.flatMap((row) => [...row.tensors.keys()]), ...collations.keys()])) {
    within(`field ${quote(name)}`, () => {
      const members = rows.map((row) => tensorsOf(row, name));
      const lists = members.filter((member) => Array.isArray(member));
      const how = collations.get(name) ?? 'list';
      if (lists.length > 0 && (how !== 'list' || lists.length < rows.length)) {
        const { index } = rows[members.indexOf(lists[0])];
        fail('INVALID_ARGUMENT', `expected one tensor in every record, but record ${index} has a list`);
      }
      const lengths = lists.map((list) => list.length);
      if (lists.length > 0) meta.set(name, lengths);
      const flat = members.flat();
      tensors.set(name, how === 'list' ? flat : stack(flat, how === 'stack' ? {} : how));
    });
  }
  for (const name of new Set(rows.flatMap((row) => Object.keys(row.meta)))) {
    // Only a native message can have a tensor and a member of `meta` under one name.
    const isBoth = rows.some((row) => row.tensors.has(name) && metaOf(row, name) !== undefined);
    if (tensors.has(name) && !isBoth) continue;
    within(`field ${quote(name)}`, () => {
      if (meta.has(name)) fail('UNSUPPORTED', 'it names both a list of tensors and a member of meta');
      const values = rows.map((row) => requiredMeta(row, name));
      meta.set(name, values);
    });
  }
  return { tensors, meta: Object.fromEntries(meta) };
}
