import { fail, quote } from '../errors.js';
import { type DType, dtypeInfo } from './dtype.js';
import type { Json, Tensor } from './types.js';

/** Named tensors and lists of tensors, in order. */
export interface TensorMap extends ReadonlyMap<string, Tensor | Tensor[]> {
  // The overloads of each method have the same type parameter, so that a user's own version gets its types from them.
  /** The tensor of that name and dtype. Any other dtype is an error, so the type of `data` is known. */
  tensor<D extends DType>(name: string, dtype: D): Tensor<D>;
  /** The tensor of that name; a list of exactly one will also do. */
  tensor<_D extends DType>(name: string): Tensor;
  /** The list of that name. A member of any other dtype is an error. */
  list<D extends DType>(name: string, dtype: D): Tensor<D>[];
  /** The list of that name; a lone tensor comes as a list of one. */
  list<_D extends DType>(name: string): Tensor[];
  readonly meta: Json | undefined;
  toObject(): Record<string, Tensor | Tensor[]>;
}

/** What a TensorMap holds. */
export interface Contents {
  /** From name to its place in `values`. Batches with the same names share one. */
  readonly places: ReadonlyMap<string, number>;
  readonly values: readonly (Tensor | Tensor[])[];
  readonly meta: Json | undefined;
}

const NAMES_IN_ERROR = 8;

/** The accessors of a TensorMap, over contents that a subclass may read late or withdraw. */
export abstract class TensorMapBase implements TensorMap {
  protected abstract contents(): Contents;

  get size(): number {
    return this.contents().values.length;
  }

  get meta(): Json | undefined {
    return this.contents().meta;
  }

  has(name: string): boolean {
    return this.contents().places.has(name);
  }

  get(name: string): Tensor | Tensor[] | undefined {
    const { places, values } = this.contents();
    const place = places.get(name);
    return place === undefined ? undefined : values[place];
  }

  tensor<D extends DType>(name: string, dtype?: D): Tensor<D> {
    const value = this.get(name) ?? missing(this, name);
    if (Array.isArray(value) && value.length !== 1) {
      fail('INVALID_ARGUMENT', `${quote(name)} is a list of ${value.length} tensors; read it with list()`);
    }
    const tensor = Array.isArray(value) ? value[0] : value;
    if (dtype !== undefined && tensor.dtype !== dtype) checkDType([tensor], name, dtype);
    return tensor as Tensor<D>;
  }

  list<D extends DType>(name: string, dtype?: D): Tensor<D>[] {
    const value = this.get(name) ?? missing(this, name);
    const list = Array.isArray(value) ? value : [value];
    if (dtype !== undefined) checkDType(list, name, dtype);
    return list as Tensor<D>[];
  }

  keys(): MapIterator<string> {
    return this.contents().places.keys();
  }

  values(): MapIterator<Tensor | Tensor[]> {
    return this.contents().values.values();
  }

  entries(): MapIterator<[string, Tensor | Tensor[]]> {
    const { places, values } = this.contents();
    const pairs: [string, Tensor | Tensor[]][] = [];
    for (const name of places.keys()) pairs.push([name, values[pairs.length]]);
    return pairs.values();
  }

  [Symbol.iterator](): MapIterator<[string, Tensor | Tensor[]]> {
    return this.entries();
  }

  forEach(visit: (value: Tensor | Tensor[], name: string, map: this) => void, thisArg?: unknown): void {
    for (const [name, value] of this) visit.call(thisArg, value, name, this);
  }

  toObject(): Record<string, Tensor | Tensor[]> {
    return Object.fromEntries(this);
  }

  /** Gives the names, dtypes, shapes and `meta`, without the values, to `JSON.stringify` and to test snapshots. */
  toJSON(): Json {
    const outline = ({ dtype, shape }: Tensor): Json => ({ dtype, shape });
    const tensors = Array.from(this, ([name, value]) => [
      name,
      Array.isArray(value) ? value.map(outline) : outline(value),
    ]);
    const { meta } = this;
    return { tensors: Object.fromEntries(tensors), ...(meta !== undefined && { meta }) };
  }

  /** So that `console.log` shows the tensors, not the bookkeeping. */
  [Symbol.for('nodejs.util.inspect.custom')](): unknown {
    return this.inspect();
  }

  protected inspect(): unknown {
    return Object.assign(new Map(this), this.meta === undefined ? {} : { meta: this.meta });
  }
}

function checkDType(list: readonly Tensor[], name: string, dtype: unknown): void {
  // `names.map(batch.tensor, batch)` passes an index in the dtype's place.
  if (typeof dtype === 'number') return;
  const wanted = dtypeInfo(dtype).name;
  const index = list.findIndex((tensor) => tensor.dtype !== wanted);
  if (index < 0) return;
  const subject = list.length > 1 ? `${quote(name)}[${index}]` : quote(name);
  fail('BAD_DATA', `${subject} is ${list[index].dtype}, but ${wanted} was expected; cast() converts values`);
}

function missing(map: TensorMap, name: string): never {
  const names = [...map.keys()].slice(0, NAMES_IN_ERROR).map(quote).join(', ');
  const more = map.size > NAMES_IN_ERROR ? ` and ${map.size - NAMES_IN_ERROR} more` : '';
  return fail('NOT_FOUND', `no tensor is named ${quote(String(name))}; the names are ${names || 'none'}${more}`);
}

/** Maps each name to its position. A name that occurs twice is bad data. */
export function placesOf(names: Iterable<string>): Map<string, number> {
  const places = new Map<string, number>();
  for (const name of names) {
    if (places.has(name)) fail('BAD_DATA', `the name ${quote(name)} occurs twice`);
    places.set(name, places.size);
  }
  return places;
}
