// Which items and fields of the inputs go to the output.
import { isJsonObject } from '../dataset/fields.js';
import { fail, quote } from '../errors.js';
import { warnOnce } from '../options.js';
import type { Json } from '../tensor/types.js';
import { type Entry, entryAt, type Item, loadVerified, type Opened, withLabel } from './model.js';
import type { Input } from './open.js';

/** `*` stands for any text. Taking each piece at its first place needs no backtracking. */
function matches(pattern: string, name: string): boolean {
  const [first, ...pieces] = pattern.split('*');
  const last = pieces.pop();
  if (last === undefined) return name === first;
  let end = first.length;
  for (const piece of pieces) {
    end = name.indexOf(piece, end);
    if (end < 0) return false;
    end += piece.length;
  }
  return name.startsWith(first) && name.endsWith(last) && end <= name.length - last.length;
}

/** The item with only the fields that match, in the file's order. A text that is itself a name is never split or matched. */
export function pickFields(item: Item, only: readonly string[]): Item {
  const names = item.fields.map(({ name }) => name);
  const matching = (pattern: string): string[] => {
    const found = names.filter((name) => matches(pattern, name));
    return found.length > 0 ? found : fail('NOT_FOUND', `no name matches ${quote(pattern)}; inspect lists the names`);
  };
  const kept = new Set(only.flatMap((text) => (names.includes(text) ? text : text.split(',').flatMap(matching))));
  const fields = item.fields.filter(({ name }) => kept.has(name));
  return fields.length === names.length ? item : { ...item, fields, python: undefined, unnamed: false };
}

/** The one entry of a file. `need` says what calls for exactly one. */
export async function onlyEntry(opened: Opened, need: string): Promise<Entry> {
  const { unit } = opened;
  let first: Entry | undefined;
  for await (const entry of opened.entries()) {
    if (first) fail('UNSUPPORTED', `it has more than one ${unit}, and ${need}; pick one with \`index\``);
    first = entry;
  }
  return first ?? fail('UNSUPPORTED', `it has no ${unit}, and ${need}`);
}

function mergeMeta(metas: readonly Json[]): Json | undefined {
  const same = (a: unknown, b: unknown): boolean => JSON.stringify(a) === JSON.stringify(b);
  if (metas.every((meta) => same(meta, metas[0]))) return metas[0];
  const merged = new Map<string, Json | undefined>();
  for (const meta of metas) {
    if (!isJsonObject(meta)) fail('UNSUPPORTED', 'the inputs have different meta; `dropMeta` leaves it out');
    for (const [key, value] of Object.entries(meta)) {
      if (merged.has(key) && !same(merged.get(key), value)) {
        fail('UNSUPPORTED', `the inputs differ in ${quote(key)} of their meta; \`dropMeta\` leaves it out`);
      }
      merged.set(key, value);
    }
  }
  return Object.fromEntries(merged);
}

/** Says that `index` picks nothing, since every input is a plain file. */
export const unusedIndex = (index: number): string =>
  `the index ${index} picks nothing: no input is an Arrow stream or a dataset, so leave it out`;

/** One item with the fields of every input, in order. */
export async function mergeInputs(inputs: Input[], index: number | undefined, dropMeta = false): Promise<Item> {
  // A merge with such an index ran in the first release, so it only warns.
  if (index && !inputs.some(({ opened }) => opened.unit)) warnOnce('merge index', () => unusedIndex(index));
  const items: Item[] = [];
  for (const { label, opened } of inputs) {
    const isPicked = index !== undefined && opened.unit;
    const entry = isPicked ? entryAt(opened, index) : onlyEntry(opened, 'inputs merge into one batch');
    items.push(await withLabel(label, () => entry.then(loadVerified)));
  }
  const metas = items.flatMap(({ meta }) => (meta === undefined || dropMeta ? [] : [meta]));
  return { fields: items.flatMap(({ fields }) => fields), meta: mergeMeta(metas) };
}
