// Compares two files of any formats, a run of elements at a time.
import { pacer } from '../io/pace.js';
import { elementCount, indexAt, sameShape } from '../tensor/shape.js';
import { compareRuns, type RunError, type Tolerance } from './diff-elements.js';
import { compareValues } from './diff-values.js';
import type { OpenedDataset } from './formats/lmdb/read.js';
import type { LazyTensor } from './lazy-tensor.js';
import { type Entry, type Field, type Item, loadVerified, type TensorField, withLabel } from './model.js';
import { checkEncoding, type FileInput, type Input, type WorkOptions, withInputs } from './open.js';
import type { Pipe } from './place.js';
import { pickFields } from './select.js';
import { RUN_ELEMENTS } from './stats.js';
import { dtypeText, fullIndex, shapeText } from './summary.js';
import { counted } from './text.js';
import { typeText } from './value-text.js';

export interface DiffOptions extends WorkOptions, Partial<Tolerance> {
  only?: readonly string[];
  ignoreDtype?: boolean;
  /** Also ignores the keys of records. */
  ignoreMeta?: boolean;
}

/** The number of a batch or record, and a name in it. */
export interface Where {
  item?: number;
  name?: string;
}

/** An error, its index, and the two values there. */
export type ElementError = Omit<RunError, 'at'> & { index: number[] };

/** `a` and `b` are what each file has, and null for nothing. For `unread` they are the reasons. */
export type Difference = Where &
  (
    | { kind: 'count'; a: number; b: number }
    | { kind: 'key' | 'missing' | 'unread' | 'type'; a: string | null; b: string | null }
    | { kind: 'meta' | 'value'; path: string; a: string | null; b: string | null }
    | { kind: 'dtype'; member?: number; a: string; b: string }
    | { kind: 'shape'; member?: number; a: readonly number[]; b: readonly number[] }
    | ({ kind: 'elements'; count: number; total: number } & ElementError)
  );

export interface DiffResult {
  /** What `item` counts, where either file has several. */
  unit: 'batch' | 'record' | undefined;
  /** How many tensors and elements were compared. */
  tensors: number;
  values: number;
  /** The largest error among the elements, also if it is within the tolerance. */
  largest: (Where & ElementError) | undefined;
  differenceCount: number;
  /** The first of them, so that memory stays bounded. */
  differences: Difference[];
}

const MOST_DIFFERENCES = 10_000;
const EXACT: Tolerance = { atol: 0, rtol: 0 };

/** One file's part in the comparison of two items. `guard` leads errors with the file and the item. */
interface Side {
  item: Item;
  stem: string;
  guard<T>(work: () => Promise<T>): Promise<T>;
}

async function sideOf({ label, place }: Input, entry: Entry): Promise<Side> {
  return {
    item: await withLabel(label, () => loadVerified(entry)),
    stem: place.stem,
    guard: (work) => withLabel(label, () => withLabel(entry.label, work)),
  };
}

/** A value without a name goes by its file's, which is no difference. So it takes the names of the other side. */
function alignNames(a: Side, b: Side): [Field[], Field[]] {
  const [x, y] = [a.item.fields, b.item.fields];
  if (x.length === 1 && y.length === 1 && (a.item.unnamed || b.item.unnamed)) {
    const { name } = b.item.unnamed ? x[0] : y[0];
    return [[{ ...x[0], name }], [{ ...y[0], name }]];
  }
  if (!a.item.unnamed || !b.item.unnamed) return [x, y];
  const renamed = ({ item, stem }: Side): Field[] =>
    item.fields.map((field) =>
      field.name.startsWith(`${stem}.`) ? { ...field, name: `value${field.name.slice(stem.length)}` } : field,
    );
  return [renamed(a), renamed(b)];
}

/** Pairs fields by name, in A's order. Keys such as 1 and "1" give one name twice, and those are paired in turn. */
function pairFields(a: Field[], b: Field[], only: DiffOptions['only']): [Field | undefined, Field | undefined][] {
  const kept = new Set(only ? pickFields({ fields: [...a, ...b] }, only).fields : [...a, ...b]);
  const waiting = new Map<string, Field[]>();
  for (const field of b.toReversed()) {
    if (kept.has(field) && !waiting.get(field.name)?.push(field)) waiting.set(field.name, [field]);
  }
  const pairs = a
    .filter((field) => kept.has(field))
    .map((field): [Field, Field | undefined] => [field, waiting.get(field.name)?.pop()]);
  const unpaired = new Set([...waiting.values()].flat());
  return [...pairs, ...b.filter((field) => unpaired.has(field)).map((field): [undefined, Field] => [undefined, field])];
}

function describeField(field: Field | undefined): string | null {
  if (!field) return null;
  if (field.kind === 'tensors') return `${dtypeText(field)} ${shapeText(field)}`;
  return field.kind === 'value' ? typeText(field.value) : 'not read';
}

function unlistedText({ opened }: Input): string | null {
  const { unlistedCount = 0 } = opened as Partial<OpenedDataset>;
  return unlistedCount > 0 ? `it has ${counted(unlistedCount, 'key')} beside its records` : null;
}

class Comparison {
  readonly result: DiffResult = {
    unit: undefined,
    tensors: 0,
    values: 0,
    largest: undefined,
    differenceCount: 0,
    differences: [],
  };
  readonly #options: DiffOptions;
  readonly #tolerance: Tolerance;
  readonly #pace: () => Promise<void>;

  constructor(options: DiffOptions) {
    this.#options = options;
    this.#tolerance = { atol: options.atol ?? 0, rtol: options.rtol ?? 0 };
    this.#pace = pacer(options.signal);
  }

  async files(a: Input, b: Input): Promise<void> {
    const inputs = [a, b];
    const walks = inputs.map(({ opened }) => opened.entries()[Symbol.asyncIterator]());
    const next = async (side: number): Promise<Entry | undefined> =>
      (await withLabel(inputs[side].label, () => walks[side].next())).value;
    const counts = [0, 0];
    for (let item = 0; ; item++) {
      const [x, y] = [await next(0), await next(1)];
      if (!x && !y) break;
      if (x) counts[0]++;
      if (y) counts[1]++;
      if (x && y) {
        const hasOtherKey = x.key !== undefined && y.key !== undefined && x.key !== y.key;
        if (hasOtherKey && !this.#options.ignoreMeta)
          this.#add({ kind: 'key', item, a: x.key ?? null, b: y.key ?? null });
        await this.#items(await sideOf(a, x), await sideOf(b, y), item);
      }
      await this.#pace();
    }
    if (counts.some((count) => count !== 1)) this.result.unit = a.opened.unit ?? b.opened.unit;
    if (counts[0] !== counts[1]) this.#add({ kind: 'count', a: counts[0], b: counts[1] });
    const [x, y] = inputs.map(unlistedText);
    if ((x || y) && !this.#options.only) this.#add({ kind: 'unread', a: x, b: y });
  }

  #add(difference: Difference): void {
    if (this.result.differenceCount++ < MOST_DIFFERENCES) this.result.differences.push(difference);
  }

  async #items(a: Side, b: Side, item: number): Promise<void> {
    const [xMeta, yMeta] = [a, b].map((side) => (side.item.meta === undefined ? {} : side.item.meta));
    const inMeta = !this.#options.ignoreMeta && compareValues(xMeta, yMeta, EXACT);
    if (inMeta) this.#add({ kind: 'meta', item, ...inMeta });
    for (const [x, y] of pairFields(...alignNames(a, b), this.#options.only)) {
      const where = { item, name: (x ?? y)?.name };
      if (x?.kind === 'tensors' && y?.kind === 'tensors' && x.tensors.length === y.tensors.length) {
        await this.#tensors([a, b], x, y, where);
      } else if (x?.kind === 'value' && y?.kind === 'value') {
        const found = compareValues(x.value, y.value, this.#tolerance);
        if (found) this.#add({ kind: 'value', ...where, ...found });
      } else if (x && y && (x.kind === 'unread' || y.kind === 'unread')) {
        const [xReason, yReason] = [x, y].map((field) => (field.kind === 'unread' ? field.reason : null));
        this.#add({ kind: 'unread', ...where, a: xReason, b: yReason });
      } else this.#add({ kind: x && y ? 'type' : 'missing', ...where, a: describeField(x), b: describeField(y) });
    }
  }

  async #tensors(sides: Side[], a: TensorField, b: TensorField, where: Where): Promise<void> {
    const { result } = this;
    const isList = a.list && b.list;
    let [count, total] = [0, 0];
    let worst: ElementError | undefined;
    for (const [member, x] of a.tensors.entries()) {
      const y = b.tensors[member];
      const place = isList ? { ...where, member } : where;
      if (x.dtype !== y.dtype && !this.#options.ignoreDtype)
        this.#add({ kind: 'dtype', ...place, a: x.dtype, b: y.dtype });
      if (!sameShape(x.shape, y.shape)) {
        this.#add({ kind: 'shape', ...place, a: x.shape, b: y.shape });
        continue;
      }
      const length = elementCount(x.shape);
      for (let start = 0; start < length; start += RUN_ELEMENTS) {
        const read = (tensor: LazyTensor, side: number) =>
          sides[side].guard(() => tensor.read(start, Math.min(RUN_ELEMENTS, length - start)));
        const [xRun, yRun] = await Promise.all([x, y].map(read));
        const found = compareRuns(xRun, yRun, this.#tolerance);
        const locate = ({ at, ...rest }: RunError): ElementError => ({
          ...rest,
          index: fullIndex({ member, index: indexAt(start + at, x.shape) }, isList),
        });
        count += found.count;
        if (found.worst && found.worst.error > (worst?.error ?? 0)) worst = locate(found.worst);
        if (found.largest && found.largest.error > (result.largest?.error ?? 0)) {
          result.largest = { ...where, ...locate(found.largest) };
        }
        await this.#pace();
      }
      total += length;
      result.tensors++;
    }
    result.values += total;
    if (worst) this.#add({ kind: 'elements', ...where, count, total, ...worst });
  }
}

/** Compares two files. B has the expected values, to which `rtol` is relative. */
export function diffSources(a: FileInput | Pipe, b: FileInput | Pipe, options: DiffOptions): Promise<DiffResult> {
  return withInputs(options, async (open) => {
    const comparison = new Comparison(options);
    const [x, y] = [await open(a, { isEncodingShared: true }), await open(b, { isEncodingShared: true })];
    checkEncoding(options.encoding, [x.format, y.format]);
    await comparison.files(x, y);
    return comparison.result;
  });
}
