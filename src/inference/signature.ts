// The inputs or outputs that a model declares: they are its metadata, and every call is checked against them.
import { describeValue, fail, quote, within } from '../errors.js';
import { refuseUnknownOptions } from '../options.js';
import { isPlainObject } from '../tensor/batch-input.js';
import { dtypeInfo } from '../tensor/dtype.js';
import { tensorMap } from '../tensor/fixed-map.js';
import { tensorFromBytes } from '../tensor/from-bytes.js';
import { schema, type TensorRule } from '../tensor/schema.js';
import { elementCount, formatShape } from '../tensor/shape.js';
import type { Tensor } from '../tensor/types.js';
import type { ReadTensor } from './message.js';
import type { TensorMetadata } from './metadata.js';
import { datatypeOf, type ElementType } from './protocol.js';

/** What one input or output must hold. It is a rule of `schema`, with one dtype, which may also be `'bytes'`. */
export interface InferRule extends Pick<TensorRule, 'shape' | 'optional'> {
  readonly dtype: ElementType;
}

type Described = { readonly dtype: ElementType; readonly shape: readonly number[] };

/** `schema` knows no BYTES, so it checks only names and shapes, of tensors that all claim this dtype. */
const ANY_DTYPE = 'uint8';

/** One side of a model's declaration: its inputs or its outputs. */
export class Signature {
  readonly metadata: TensorMetadata[] = [];
  readonly #dtypes = new Map<string, ElementType>();
  readonly #shapes: { parse(batch: ReadonlyMap<string, Tensor | Tensor[]>): unknown };

  constructor(rules: Readonly<Record<string, InferRule>>) {
    if (typeof rules !== 'object' || !isPlainObject(rules)) {
      fail('INVALID_ARGUMENT', `expected a record from names to { dtype, shape }; got ${describeValue(rules)}`);
    }
    const shapeRules = Object.entries(rules).map(([name, rule]) =>
      within(`the rule for ${quote(name)}`, (): [string, TensorRule] => {
        const { dtype, ...rest } = refuseUnknownOptions('a rule', rule, ['dtype', 'shape', 'optional']);
        this.#dtypes.set(name, dtype === 'bytes' ? dtype : dtypeInfo(dtype).name);
        return [name, { ...rest, dtype: ANY_DTYPE } as TensorRule];
      }),
    );
    this.#shapes = schema(Object.fromEntries(shapeRules));
    for (const [name, dtype] of this.#dtypes) {
      const shape = rules[name].shape.map((length) => (typeof length === 'number' ? length : -1));
      this.metadata.push({ name, datatype: datatypeOf(dtype), shape });
    }
  }

  /** Refuses a name that is not declared. */
  checkName(name: string): ElementType {
    const known = (): string => Array.from(this.#dtypes.keys(), quote).join(', ') || 'none';
    return this.#dtypes.get(name) ?? fail('BAD_DATA', `${quote(name)} is unknown; the model has ${known()}`);
  }

  /** Refuses tensors that break the rules. */
  check(tensors: Iterable<readonly [string, Described]>): void {
    const outlines = Array.from(tensors, ([name, { dtype, shape }]): [string, Tensor] => {
      const wanted = this.checkName(name);
      if (dtype !== wanted)
        fail('BAD_DATA', `${quote(name)} is ${datatypeOf(dtype)}, but must be ${datatypeOf(wanted)}`);
      return [name, { dtype: ANY_DTYPE, shape } as Tensor];
    });
    this.#shapes.parse(tensorMap(outlines));
  }

  /** Reads a body that has no JSON as the only input, whose free axis takes the length that fits. */
  readRaw(body: Uint8Array): ReadTensor {
    const [first, second] = this.metadata;
    if (!first || second || first.shape.filter((length) => length < 0).length > 1) failRaw();
    const { name } = first;
    const dtype = this.checkName(name);
    const fixed = first.shape.map(Math.abs);
    if (dtype === 'bytes')
      return elementCount(fixed) === 1 ? { name, value: { shape: fixed, data: [body] } } : failRaw();
    const free = body.length / (elementCount(fixed) * dtypeInfo(dtype).size);
    if (!Number.isInteger(free)) {
      fail('BAD_DATA', `${body.length} bytes do not fill ${first.datatype} of shape ${formatShape(first.shape)}`);
    }
    const shape = first.shape.map((length) => (length < 0 ? free : length));
    return { name, value: tensorFromBytes(body, dtype, shape) };
  }
}

/** Refuses a request that has no JSON. */
export function failRaw(): never {
  return fail('BAD_DATA', 'a body with no JSON needs a model that declares one input, with at most one free axis');
}
