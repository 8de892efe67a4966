// Joins many batches or records into one, along a new first axis.
import { concatBytes, copyOf } from '../bytes.js';
import { fail, quote } from '../errors.js';
import { pacer } from '../io/pace.js';
import { classifyPy } from '../pickle/python-value.js';
import { tensorFromBytes } from '../tensor/from-bytes.js';
import { bytesOf } from '../tensor/raw.js';
import { checkShape, elementCount, formatShape } from '../tensor/shape.js';
import type { Json, Tensor } from '../tensor/types.js';
import { loneTensorsOf } from './fit.js';
import { held, type LazyTensor, latestOnly } from './lazy-tensor.js';
import { type Entry, entryAt, type Field, type Item, loadVerified, tensorField, withLabel } from './model.js';
import type { FileInput, Input, OpenInput } from './open.js';
import type { Pipe } from './place.js';
import { unusedIndex } from './select.js';

export interface StackOptions {
  index?: number;
  dropMeta?: boolean;
  signal?: AbortSignal;
  /** The name for a tensor that has none. */
  stem: string;
  /** Leaves out of each item what the caller does not want. */
  narrow(item: Item): Item;
}

/** One batch or record, as tensors by name. */
interface Member {
  tensors: Map<string, LazyTensor>;
  meta: Json | undefined;
  unnamed: boolean | undefined;
}

/** A number or a bool, such as a record's label, counts as a tensor with no axes. */
function asTensorField(field: Field): Field {
  if (field.kind !== 'value') return field;
  const scalar = (dtype: string, data: unknown) => tensorField(field.name, held({ dtype, shape: [], data } as Tensor));
  const sorted = classifyPy(field.value);
  if (sorted.kind === 'bool') return scalar('bool', Uint8Array.of(Number(sorted.value)));
  if (sorted.kind === 'float') return scalar('float64', Float64Array.of(sorted.value));
  const fits = sorted.kind === 'int' && BigInt.asIntN(64, BigInt(sorted.value)) === BigInt(sorted.value);
  return fits ? scalar('int64', BigInt64Array.of(BigInt(sorted.value))) : field;
}

const typeOf = (tensor: LazyTensor | undefined): string =>
  tensor ? `${tensor.dtype}${formatShape(tensor.shape)}` : 'absent';

function checkLike(first: Member, { tensors, meta }: Member): void {
  for (const name of new Set([...first.tensors.keys(), ...tensors.keys()])) {
    const [expected, found] = [typeOf(first.tensors.get(name)), typeOf(tensors.get(name))];
    if (found !== expected)
      fail('UNSUPPORTED', `${quote(name)} is ${found} here and ${expected} in the first, so they cannot be stacked`);
  }
  if (JSON.stringify(meta) !== JSON.stringify(first.meta))
    fail('UNSUPPORTED', "its meta differs from the first one's; `dropMeta` leaves it out");
}

/** The entries of one input. A plain file is opened anew for each read, so that thousands hold no memory. */
async function entriesOf({ opened, place }: Input, open: OpenInput, { index, dropMeta }: StackOptions) {
  const { path } = place.file;
  if (!opened.unit && path && place.siblings.size === 0) {
    const reopen = () => open(path, { isReopened: true, unlabelled: true, name: place.name });
    return [{ load: async () => loadVerified(await entryAt((await reopen()).opened, 0)) }];
  }
  if (index !== undefined && opened.unit) return [await entryAt(opened, index)];
  if (!dropMeta) opened.refuseLoss?.();
  const entries: Entry[] = [];
  for await (const entry of opened.entries()) entries.push(entry);
  return entries;
}

function stacked(name: string, { dtype, shape }: LazyTensor, members: readonly (() => Promise<Member>)[]): LazyTensor {
  const size = elementCount(shape);
  const read: LazyTensor['read'] = async (start, count) => {
    const runs: Uint8Array[] = [];
    for (let at = start, end = start + count; at < end; ) {
      const length = Math.min(size - (at % size), end - at);
      const tensor = (await members[Math.floor(at / size)]()).tensors.get(name) as LazyTensor;
      // A copy, since a view would keep all of its record alive.
      runs.push(copyOf(bytesOf(await tensor.read(at % size, length))));
      at += length;
    }
    return tensorFromBytes(runs.length === 1 ? runs[0] : concatBytes(runs), dtype, [count]);
  };
  return { dtype, shape: checkShape([members.length, ...shape], 'UNSUPPORTED'), read };
}

/**
 * One item in which each name holds that tensor of every batch or record of the sources, in order. They are read once
 * to check that they agree, and again for each name, so only one is in memory at a time.
 */
export async function stackSources(
  sources: readonly (FileInput | Pipe)[],
  open: OpenInput,
  options: StackOptions,
): Promise<Item> {
  const latest = latestOnly<Member>();
  const pace = pacer(options.signal);
  const members: (() => Promise<Member>)[] = [];
  let first: Member | undefined;
  const memberOf = (loaded: Item): Member => {
    const { fields, meta, unnamed } = options.narrow(loaded);
    const isLone = unnamed && fields.length === 1;
    const named = fields.map((field) => asTensorField(isLone ? { ...field, name: options.stem } : field));
    const member = { tensors: new Map(loneTensorsOf({ fields: named }, 'a stack')), meta, unnamed: isLone };
    first ??= member;
    checkLike(first, member);
    return member;
  };
  const load = async (entry: Entry): Promise<Member> => {
    await pace();
    const loaded = await loadVerified(entry);
    return withLabel(entry.label, () => memberOf(loaded));
  };
  let hasUnits = false;
  for (const source of sources) {
    const input = await open(source, { onePass: false });
    hasUnits ||= Boolean(input.opened.unit);
    // Only the label is kept, so that the input can be collected.
    const { label } = input;
    for (const entry of await withLabel(label, () => entriesOf(input, open, options))) {
      const member = latest(() => withLabel(label, () => load(entry)));
      await member();
      members.push(member);
    }
  }
  if (options.index && !hasUnits) fail('NOT_FOUND', unusedIndex(options.index));
  const { tensors, meta, unnamed } = first ?? fail('UNSUPPORTED', 'there is no batch or record to stack');
  const fields = Array.from(tensors, ([name, tensor]) => tensorField(name, stacked(name, tensor, members)));
  return { fields, meta, unnamed };
}
