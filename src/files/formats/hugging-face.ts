// A folder that `save_to_disk` of Hugging Face's datasets wrote. Its state.json lists Arrow streams that hold the rows
// in turn. A set of splits has a dataset_dict.json, which names one such folder for each.
import { decodeUtf8 } from '../../bytes.js';
import { checkJsonSize } from '../../codec/meta.js';
import { fail, quote } from '../../errors.js';
import { JsonText, type JsonValue } from '../../formats/json-text.js';
import type { ByteSource } from '../../io/byte-source.js';
import { checkLimit } from '../../limits.js';
import { type Field, type Opened, oneItem, type Place, withLabel } from '../model.js';
import { ColumnReader } from './arrow/columns.js';
import { readArrowSchema } from './arrow/record-batch.js';

async function readJson(file: ByteSource, name: string): Promise<Map<string, JsonValue>> {
  checkLimit('headerBytes', file.size, `the size of ${name}`);
  const text = decodeUtf8(await file.readExactly(0, file.size), name);
  checkJsonSize(text);
  const json = new JsonText(text, name);
  const value = json.peek() === '{' ? json.value() : json.refuse('an object');
  if (json.peek() !== undefined) json.refuse('the end');
  return value as Map<string, JsonValue>;
}

/** The names in a list, each given as text or as `{ filename }`. */
function namesIn(list: JsonValue | undefined, subject: string): string[] {
  const names = Array.isArray(list) ? list.map((item) => (item instanceof Map ? item.get('filename') : item)) : [null];
  if (names.every((name) => typeof name === 'string') && new Set(names).size === names.length) return names;
  return fail('BAD_DATA', `expected ${subject} to list different names, as save_to_disk writes it`);
}

/** Opens the Arrow files that a state lists. `folder` is empty, or the name of a split. */
async function openParts(place: Place, state: Map<string, JsonValue>, folder: string[]): Promise<ByteSource[]> {
  if ((state.get('_indices_data_files') as JsonValue[] | null | undefined)?.length) {
    fail('UNSUPPORTED', 'its rows are picked by a file of indices; load it in Python and call save_to_disk again');
  }
  const parts: ByteSource[] = [];
  for (const name of namesIn(state.get('_data_files'), '_data_files in state.json')) {
    parts.push(await place.sibling(...folder, name));
  }
  return parts;
}

/** Opens all rows as one table. The columns of a split are named `split.column`. */
export async function open(place: Place): Promise<Opened> {
  const root = await readJson(place.file, 'its JSON');
  const tables = new Map<string, ByteSource[]>();
  if (!root.has('splits')) tables.set('', await openParts(place, root, []));
  for (const split of namesIn(root.get('splits') ?? [], 'splits in dataset_dict.json')) {
    await withLabel(`split ${quote(split)}`, async () => {
      const state = await readJson(await place.sibling(split, 'state.json'), 'state.json');
      tables.set(`${split}.`, await openParts(place, state, [split]));
    });
  }
  return oneItem('huggingface', 'Hugging Face dataset', async () => {
    const reader = new ColumnReader();
    const fields: Field[][] = [];
    for (const [prefix, parts] of tables) {
      if (parts.length > 0) fields.push(await reader.fields(parts, await readArrowSchema(parts[0]), prefix));
    }
    return { fields: fields.flat() };
  });
}
