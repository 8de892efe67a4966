// The names that the Open Inference Protocol and its binary extension use.
// https://github.com/kserve/open-inference-protocol
import { fail, quote } from '../errors.js';
import { DTYPES, type DType, type DTypeInfo } from '../tensor/dtype.js';

/** The header that says how many bytes of a body are JSON. */
export const LENGTH_HEADER = 'Inference-Header-Content-Length';

/** The parameter that says how many bytes a binary tensor has. */
export const SIZE_KEY = 'binary_data_size';

/** What a tensor of the protocol holds: a dtype, or strings of bytes. */
export type ElementType = DType | 'bytes';

function protocolName({ name, kind, size }: DTypeInfo): string | undefined {
  if (kind === 'complex' || (kind === 'float' && size === 1)) return undefined;
  if (kind !== 'float') return name.toUpperCase();
  return name === 'bfloat16' ? 'BF16' : `FP${8 * size}`;
}

function listDatatypes(): Map<ElementType, string> {
  const datatypes = new Map<ElementType, string>();
  for (const info of DTYPES) {
    const name = protocolName(info);
    if (name) datatypes.set(info.name, name);
  }
  return datatypes.set('bytes', 'BYTES');
}

const DATATYPES = /* @__PURE__ */ listDatatypes();

/** The protocol's name for a dtype, such as FP32. */
export function datatypeOf(dtype: ElementType): string {
  return DATATYPES.get(dtype) ?? fail('UNSUPPORTED', `the protocol has no ${dtype}; send it as float32`);
}

/** The dtype that the protocol calls `datatype`. */
export function elementTypeOf(datatype: string): ElementType {
  for (const [dtype, name] of DATATYPES) if (name === datatype) return dtype;
  return fail('UNSUPPORTED', `the datatype ${quote(datatype)} is none of ${[...DATATYPES.values()].join(', ')}`);
}
