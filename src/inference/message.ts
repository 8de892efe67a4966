// What decoding gives: a TensorMap, and beside it all that a request or a response holds besides numbers.
import { decodeUtf8 } from '../bytes.js';
import { fail, quote } from '../errors.js';
import { tensorLabel } from '../tensor/batch-input.js';
import type { DType } from '../tensor/dtype.js';
import { FixedTensorMap } from '../tensor/fixed-map.js';
import { placesOf, type TensorMap } from '../tensor/tensor-map.js';
import type { Tensor } from '../tensor/types.js';
import type { ParameterValues } from './body-json.js';

/** A BYTES tensor. Its elements are in C order, and need not be text. */
export interface StringTensor {
  shape: number[];
  data: Uint8Array[];
}

/** The numeric tensors of a request or a response, by name. */
export interface InferMessage extends TensorMap {
  /** The BYTES tensors. */
  readonly strings: ReadonlyMap<string, StringTensor>;
  /** The elements of a BYTES tensor, read as UTF-8. */
  text(name: string): string[];
  readonly id: string | undefined;
  readonly parameters: ParameterValues;
  /** The parameters of the tensors that have any, without `binary_data_size`. */
  readonly tensorParameters: ReadonlyMap<string, ParameterValues>;
}

export interface RequestedOutput {
  readonly name: string;
  readonly parameters: ParameterValues;
}

export interface InferRequest extends InferMessage {
  /** The outputs that are asked for. An empty list asks for all. */
  readonly outputs: readonly RequestedOutput[];
}

export interface InferResponse extends InferMessage {
  readonly model: string | undefined;
  readonly version: string | undefined;
}

/** One tensor of a body, once it is read. */
export interface ReadTensor {
  name: string;
  value: Tensor | StringTensor;
  parameters?: ParameterValues;
}

/** The part that requests and responses share. */
export class Message extends FixedTensorMap implements InferMessage {
  readonly strings = new Map<string, StringTensor>();
  readonly tensorParameters = new Map<string, ParameterValues>();
  readonly id: string | undefined;
  readonly parameters: ParameterValues;

  constructor(tensors: readonly ReadTensor[], id: string | undefined, parameters: ParameterValues) {
    const numeric = tensors.filter(({ value }) => 'dtype' in value);
    const values = numeric.map(({ value }) => value as Tensor);
    super({ places: placesOf(numeric.map(({ name }) => name)), values, meta: undefined });
    this.id = id;
    this.parameters = parameters;
    for (const { name, value, parameters } of tensors) {
      if (parameters) this.tensorParameters.set(name, parameters);
      if ('dtype' in value) continue;
      if (this.has(name) || this.strings.has(name)) fail('BAD_DATA', `the name ${quote(name)} occurs twice`);
      this.strings.set(name, value);
    }
  }

  override tensor<D extends DType>(name: string, dtype?: D): Tensor<D> {
    if (this.strings.has(name)) fail('BAD_DATA', `${tensorLabel(name)} is BYTES, which text() and strings give`);
    return super.tensor(name, dtype);
  }

  text(name: string): string[] {
    const { data } = this.strings.get(name) ?? this.#missingStrings(name);
    const subject = `an element of ${tensorLabel(name)}`;
    return data.map((bytes) => decodeUtf8(bytes, subject));
  }

  #missingStrings(name: string): never {
    if (this.has(name)) fail('BAD_DATA', `${tensorLabel(name)} is ${this.tensor(name).dtype}, but BYTES was expected`);
    return fail('NOT_FOUND', `no BYTES tensor is named ${quote(String(name))}`);
  }

  protected override inspect(): unknown {
    return Object.assign(new Map(this), { ...this });
  }
}
