// Files that hold one Python value, and how such a value appears as named fields.
import { envelopeHeadLength, locateEnvelopeTensor, readEnvelope } from '../../formats/envelope.js';
import { decodeFrames } from '../../formats/frames.js';
import { readPyarrow } from '../../formats/pyarrow/index.js';
import { checkLimit } from '../../limits.js';
import { decodePickle } from '../../pickle/index.js';
import { classifyPy, isPyTensor, type PyInput, type PyKind } from '../../pickle/python-value.js';
import type { Tensor } from '../../tensor/types.js';
import { valueText } from '../value-text.js';
import { type Input, readAll, readExactly, storedTensor } from './input.js';
import { held, type LazyTensor } from './lazy-tensor.js';
import { type Field, type Item, type Opened, oneItem, tensorField } from './model.js';

/** A longer pickle holds its arrays itself, and is not worth reading twice to learn that. */
const MAX_LONE_ARRAY_HEAD_BYTES = 2 ** 16;

function membersOf(sorted: PyKind): readonly unknown[] {
  return sorted.kind === 'dict' ? sorted.values : 'items' in sorted ? sorted.items : [];
}

function holdsTensor(value: unknown): boolean {
  const sorted = classifyPy(value);
  return sorted.kind === 'tensor' || membersOf(sorted).some(holdsTensor);
}

/** The names made so far. Each repeats the keys above it, so together they can be far longer than the file. */
interface Names {
  count: number;
  length: number;
}

function memberFields(prefix: string, sorted: PyKind, names: Names): Field[] {
  return membersOf(sorted).flatMap((member, place) => {
    const key = sorted.kind === 'dict' ? sorted.keys[place] : place;
    const name = prefix + (typeof key === 'string' ? key : valueText(key, 100));
    names.length += name.length;
    checkLimit('tensors', ++names.count, 'the number of fields');
    checkLimit('headerBytes', names.length, "the length of the fields' names");
    return fieldsOf(name, member, names);
  });
}

/** A container with tensors somewhere inside is opened up, and its members are named `outer.inner`. */
function fieldsOf(name: string, value: unknown, names: Names): Field[] {
  const sorted = classifyPy(value);
  if (sorted.kind === 'tensor') return [tensorField(name, held(value as Tensor))];
  if ((sorted.kind === 'list' || sorted.kind === 'tuple') && sorted.items.every(isPyTensor)) {
    return [tensorField(name, sorted.items.map(held))];
  }
  return holdsTensor(value)
    ? memberFields(`${name}.`, sorted, names)
    : [{ kind: 'value', name, value: value as PyInput }];
}

/** The entries of a dict are the fields. Any other value goes by `stem`. */
export function pythonItem(python: PyInput, stem: string): Item {
  const sorted = classifyPy(python);
  const names = { count: 0, length: 0 };
  if (sorted.kind === 'dict') return { python, fields: memberFields('', sorted, names) };
  return { python, fields: fieldsOf(stem, python, names), unnamed: true };
}

export const loneItem = (tensor: LazyTensor, stem: string): Item => ({
  fields: [tensorField(stem, tensor)],
  unnamed: true,
});

/** A lone array is left in the file. */
async function envelopeItem(input: Input, stem: string): Promise<Item> {
  let head = await input.read(0, 4);
  while (envelopeHeadLength(head) > head.length && envelopeHeadLength(head) <= MAX_LONE_ARRAY_HEAD_BYTES) {
    head = await readExactly(input, 0, envelopeHeadLength(head));
  }
  const stored = envelopeHeadLength(head) <= head.length ? locateEnvelopeTensor(head) : undefined;
  const fillsFile = stored && stored.byteOffset + stored.byteLength === input.size;
  if (fillsFile) return loneItem(storedTensor(input, stored), stem);
  return pythonItem(readEnvelope(await readAll(input), { exact: true }), stem);
}

export function openEnvelope(input: Input, stem: string): Opened {
  return oneItem('envelope', 'MaxFrame envelope', () => envelopeItem(input, stem));
}

export function openPyarrow(input: Input, stem: string): Opened {
  const load = async (): Promise<Item> => pythonItem(readPyarrow(await readAll(input), { exact: true }), stem);
  return oneItem('pyarrow', 'pyarrow.serialize blob', load);
}

export function openPickle(input: Input, stem: string): Opened {
  const { dataFrame } = input;
  if (dataFrame) {
    const frames = (): Promise<Uint8Array[]> => Promise.all([input, dataFrame].map(readAll));
    return oneItem('frames', 'tensor frames', async () => loneItem(held(decodeFrames(await frames())), stem));
  }
  return oneItem('pickle', 'pickle', async () => pythonItem(decodePickle(await readAll(input), { exact: true }), stem));
}
