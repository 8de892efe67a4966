// torch's tensors and dtypes. A pickled tensor is an offset, a shape and strides over a storage.
import { fail } from '../errors.js';
import type { StoredTensor } from '../io/stored-tensor.js';
import { type DType, dtypeInfo, isDType } from '../tensor/dtype.js';
import { byteLengthOf } from '../tensor/raw.js';
import { formatShape } from '../tensor/shape.js';
import { axisCounts, placed, shapeOf } from './arrays.js';
import type { Budget } from './budget.js';
import {
  Call,
  Container,
  countOf,
  describeNode,
  entriesOf,
  globalName,
  lookUp,
  mismatch,
  type Pickled,
  sequenceOf,
} from './graph.js';
import { inBandStorage, type StorageId, storageIdOf } from './torch-storage.js';

/** The tensors that are not plain elements, by the function of `torch._utils` that makes each, with the way out. */
const OTHER_TENSORS = new Map([
  ['_rebuild_sparse_tensor', 'a sparse tensor; save its to_dense()'],
  ['_rebuild_sparse_csr_tensor', 'a sparse tensor; save its to_dense()'],
  ['_rebuild_qtensor', 'a quantised tensor; save its dequantize()'],
  ['_rebuild_nested_tensor', 'a nested tensor; save its unbind()'],
  ['_rebuild_meta_tensor_no_storage', 'a meta tensor, which has no values'],
]);

/** A global such as `torch.float32`. */
export function torchDTypeOf(node: Pickled | undefined): DType {
  const name = globalName(node);
  if (!name?.startsWith('torch.')) return mismatch('a dtype', "one of torch's", node);
  const dtype = name.slice('torch.'.length);
  return isDType(dtype) ? dtype : fail('UNSUPPORTED', `the dtype ${describeNode(node)} has no counterpart here`);
}

/** A tensor's place in its storage. */
export interface TorchTensor {
  id: StorageId;
  /** The storage's bytes, where they lie within the pickle. */
  bytes?: Uint8Array;
  stored: StoredTensor;
}

function rebuildTensor(args: readonly Pickled[], hasDType: boolean, budget: Budget): TorchTensor {
  const flags = args[hasDType ? 7 : 6] ?? null;
  if (flags !== null) {
    const entries = entriesOf(flags, "a tensor's flags");
    if (entries.length > 0) {
      const cure = 'call resolve_conj() and resolve_neg() before pickling';
      fail('UNSUPPORTED', `the torch tensor has the lazy flag ${describeNode(entries[0])}; ${cure}`);
    }
  }
  const outside = storageIdOf(args[0]);
  const storage = outside ? { id: outside } : inBandStorage(args[0], budget);
  const { id } = storage;
  if (id.quantised) fail('UNSUPPORTED', `the storage torch.${id.quantised} has no counterpart here`);
  const dtype = hasDType ? torchDTypeOf(args[6]) : id.dtype;
  const offset = countOf(args[1], "a tensor's offset");
  const shape = shapeOf(args[2]);
  const strides = axisCounts(args[3], 'the strides');
  if (strides.length !== shape.length) fail('BAD_DATA', `expected ${shape.length} strides; got ${strides.length}`);
  const layout = { dtype, shape, strides, bigEndian: false };
  if (shape.includes(0)) return { ...storage, stored: placed(layout, 0, 0) };

  const { size } = dtypeInfo(dtype);
  const span = shape.reduce((last, length, axis) => last + (length - 1) * strides[axis], 1);
  const start = id.byteOffset + offset * size;
  const end = start + span * size;
  if (end > id.byteLength) {
    const view = `${dtype}${formatShape(shape)} with strides ${formatShape(strides)} and offset ${offset}`;
    fail('BAD_DATA', `${view} takes ${end} bytes of its storage, which has ${id.byteLength}`);
  }
  // With a stride of zero, a tensor can be far larger than its storage.
  budget.spend(byteLengthOf({ dtype, shape }));
  return { ...storage, stored: placed(layout, start, span * size) };
}

/** What a Parameter or a tensor with attributes wraps. A subclass may give its data any meaning. */
function unwrap(call: Call): Pickled | undefined {
  const [inner, type, args] = call.args;
  switch (globalName(call.callee)) {
    case 'torch.nn.parameter.Parameter':
    case 'torch._utils._rebuild_parameter':
    case 'torch._utils._rebuild_parameter_with_state':
      return inner;
    case 'torch._tensor._rebuild_from_type_v2':
      if (globalName(type) === 'torch.Tensor') return new Call(inner, sequenceOf(args, "a tensor's arguments"));
      return fail(
        'UNSUPPORTED',
        `the pickle holds a tensor of the class ${describeNode(type)}, which is not plain data`,
      );
    default:
      return call;
  }
}

/** The tensor that a call makes, if it makes one. Any attributes are left behind. */
export function torchTensorOf(outer: Call, budget: Budget): TorchTensor | undefined {
  const call = unwrap(outer);
  if (!(call instanceof Call)) return undefined;
  const name = /^torch\._utils\.(\w+)$/.exec(globalName(call.callee) ?? '')?.[1] ?? '';
  if (/^_rebuild_tensor(_v[23])?$/.test(name)) return rebuildTensor(call.args, name.endsWith('3'), budget);
  const other = OTHER_TENSORS.get(name);
  return other ? fail('UNSUPPORTED', `the pickle holds ${other}`) : undefined;
}

/** Whether a node is a whole `torch.nn.Module`, of any class. */
export function isTorchModule(node: Pickled): boolean {
  const state = node instanceof Call && node.state;
  return state instanceof Container && state.kind === 'dict' && lookUp(state.items, '_modules') !== undefined;
}
