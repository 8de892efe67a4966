// An item in the form that a target takes. Whatever would be lost on the way is refused, with the option that drops it.
import { fail, quote } from '../errors.js';
import { checkLimit } from '../limits.js';
import type { PyInput } from '../pickle/python-value.js';
import { tensorMap } from '../tensor/fixed-map.js';
import { byteLengthOf } from '../tensor/raw.js';
import type { TensorMap } from '../tensor/tensor-map.js';
import type { Tensor } from '../tensor/types.js';
import { type LazyTensor, loadTensor } from './lazy-tensor.js';
import { type Item, loadFields, type Parts, type TensorField, tensorsIn } from './model.js';
import { mapTensors, PyDeferred } from './python-item.js';
import { typeText } from './value-text.js';

const PICK_OTHERS = '`only` picks the other names';

function checkFields({ fields }: Item): void {
  const names = new Set<string>();
  for (const field of fields) {
    if (field.kind === 'unread')
      fail(
        'UNSUPPORTED',
        `${quote(field.name)} cannot be read (${field.reason}); ${PICK_OTHERS}, and \`dropSkipped\` leaves it out`,
      );
    if (names.has(field.name)) fail('UNSUPPORTED', `the name ${quote(field.name)} occurs twice`);
    names.add(field.name);
  }
}

/** The error for an output that is there already. */
export const refuseExisting = (path: string): never =>
  fail('ALREADY_EXISTS', `${quote(path)} already exists; \`overwrite\` replaces it`);

/** Fails if the item has `meta`, for a format with no place for it. */
export function refuseMeta({ meta }: Item, format: string): void {
  if (meta !== undefined) fail('UNSUPPORTED', `${format} has no place for its meta; \`dropMeta\` leaves it out`);
}

/** The fields of an item that must have nothing but tensors. */
function tensorFieldsOf(item: Item, format: string): TensorField[] {
  checkFields(item);
  const odd = item.fields.find((field) => field.kind === 'value');
  if (!odd) return item.fields as TensorField[];
  const hint = tensorsIn(item.fields).length > 0 ? `; ${PICK_OTHERS}` : '';
  return fail('UNSUPPORTED', `${format} holds only tensors, and ${quote(odd.name)} is ${typeText(odd.value)}${hint}`);
}

/** The tensors by name, for a format without lists. A list of exactly one counts as its member, as every tensor of a Ray table is such a list. */
export function loneTensorsOf(item: Item, format: string): [string, LazyTensor][] {
  const hint = item.fields.length > 1 ? `; ${PICK_OTHERS}` : '';
  return tensorFieldsOf(item, format).map(({ name, tensors }) => {
    if (tensors.length === 1) return [name, tensors[0]];
    return fail('UNSUPPORTED', `${format} holds no lists, and ${quote(name)} is a list of ${tensors.length}${hint}`);
  });
}

/** For a target that takes a whole batch at once. The size is refused before anything is read. */
export async function tensorMapOf(item: Item, format: string): Promise<TensorMap> {
  const fields = tensorFieldsOf(item, format);
  const byteLength = tensorsIn(fields).reduce((sum, tensor) => sum + byteLengthOf(tensor), 0);
  checkLimit('messageBytes', byteLength, 'the size of the batch');
  return tensorMap(await loadFields(fields), item.meta);
}

/** The value that the item came from, or else a dict of its fields. Tensors that are in a file stay there. */
export function deferredPythonOf(item: Item): PyInput {
  if (item.python !== undefined) return item.python;
  checkFields(item);
  const entries = item.fields.map((field): [string, PyInput] => {
    if (field.kind === 'value') return [field.name, field.value];
    const { name, list, tensors } = field as TensorField;
    const deferred = tensors.map((tensor) => new PyDeferred(tensor));
    return [name, list ? deferred : deferred[0]];
  });
  return item.unnamed ? entries[0][1] : new Map(entries);
}

/** The same with every tensor in memory. */
export async function pythonOf(item: Item): Promise<PyInput> {
  const python = deferredPythonOf(item);
  const wanted = new Set<LazyTensor>();
  mapTensors(python, (each) => each instanceof PyDeferred && wanted.add(each.tensor).size);
  if (wanted.size === 0) return python;
  const loaded = new Map<LazyTensor, Tensor>();
  for (const tensor of wanted) loaded.set(tensor, await loadTensor(tensor));
  return mapTensors(python, (each) => (each instanceof PyDeferred ? (loaded.get(each.tensor) as Tensor) : each));
}

/** The writer of a format that holds one Python value. */
export const pythonWriter = (format: string, encode: (value: PyInput) => Uint8Array[]) =>
  async function* (items: AsyncIterable<Item>): Parts {
    for await (const item of items) {
      refuseMeta(item, format);
      yield encode(await pythonOf(item));
    }
  };

/** Tensors alone are a plain batch. With other values, the native format keeps them in `meta` as a dataset does. */
export async function nativeOf(item: Item): Promise<TensorMap | PyInput> {
  if (item.fields.every(({ kind }) => kind !== 'value')) return tensorMapOf(item, 'native');
  refuseMeta(item, 'a batch with values other than tensors');
  return pythonOf(item.unnamed && item.fields.length === 1 ? item : { ...item, python: undefined, unnamed: false });
}
