// torch's tensors and dtypes. A pickled tensor is an offset, a shape and strides over a storage, and the storage is
// a blob of five pickles (magic, version, platform, description, keys), an i64 count and the elements.
import { ByteReader } from '../byte-reader.js';
import { fail } from '../errors.js';
import type { StoredTensor } from '../io/stored-tensor.js';
import { type DType, dtypeInfo, dtypeNamed, isDType } from '../tensor/dtype.js';
import { byteLengthOf } from '../tensor/raw.js';
import { formatShape } from '../tensor/shape.js';
import { axisCounts, inBandBytes, placed, shapeOf } from './arrays.js';
import type { Budget } from './budget.js';
import {
  Call,
  countOf,
  describeNode,
  entriesOf,
  globalName,
  isCallOf,
  lookUp,
  mismatch,
  PERSISTENT_ID,
  type Pickled,
  sequenceOf,
} from './graph.js';
import { parsePickle } from './parse.js';

const STORAGE_MAGIC = 0x1950a86a20f9469cfc6cn;
const STORAGE_VERSION = 1001;
/** The five pickles take some 250 bytes. Each is parsed under caps of its own, so long ones would add up. */
const STORAGE_HEAD_BYTES = 4096;

/** The dtype of a storage class such as `torch.FloatStorage`. An untyped storage counts bytes. */
function storageDTypeOf(node: Pickled | undefined): DType {
  const name = globalName(node);
  if (name === 'torch.storage.UntypedStorage') return 'uint8';
  const dtype = name?.startsWith('torch.') ? dtypeNamed('torchStorage', name.slice('torch.'.length)) : undefined;
  return dtype ?? fail('UNSUPPORTED', `the storage ${describeNode(node)} has no counterpart here`);
}

/** A global such as `torch.float32`. */
export function torchDTypeOf(node: Pickled | undefined): DType {
  const name = globalName(node);
  if (!name?.startsWith('torch.')) return mismatch('a dtype', "one of torch's", node);
  const dtype = name.slice('torch.'.length);
  return isDType(dtype) ? dtype : fail('UNSUPPORTED', `the dtype ${describeNode(node)} has no counterpart here`);
}

/** A tensor's place in the bytes of its storage. */
export interface TorchTensor {
  storage: Uint8Array;
  stored: StoredTensor;
}

function readStorage(node: Pickled | undefined, budget: Budget): { dtype: DType; bytes: Uint8Array } {
  if (!isCallOf(node, 'torch.storage._load_from_bytes')) return mismatch("a tensor's storage", 'in the pickle', node);
  const blob = inBandBytes(node.args[0], budget);
  const reader = new ByteReader(blob.subarray(0, STORAGE_HEAD_BYTES), 'the torch storage');
  if (parsePickle(reader) !== STORAGE_MAGIC || parsePickle(reader) !== STORAGE_VERSION) {
    fail('BAD_DATA', `a torch storage must start with torch's magic number and version ${STORAGE_VERSION}`);
  }
  if (lookUp(entriesOf(parsePickle(reader), "a storage's platform"), 'little_endian') !== true) {
    fail('UNSUPPORTED', 'the torch storage was not written on a little-endian machine');
  }
  const id = parsePickle(reader);
  if (!(id instanceof Call) || id.callee !== PERSISTENT_ID) return mismatch('a storage', 'a persistent id', id);
  const [, kind, , , stated] = sequenceOf(id.args[0], "a storage's description");
  const dtype = storageDTypeOf(kind);
  parsePickle(reader);
  const count = reader.u64();
  if (count !== stated) mismatch("a storage's stated length", `the ${count} that precedes its data`, stated);
  return { dtype, bytes: new ByteReader(blob, reader.subject, reader.position).take(count * dtypeInfo(dtype).size) };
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
  const storage = readStorage(args[0], budget);
  const dtype = hasDType ? torchDTypeOf(args[6]) : storage.dtype;
  const offset = countOf(args[1], "a tensor's offset");
  const shape = shapeOf(args[2]);
  const strides = axisCounts(args[3], 'the strides');
  if (strides.length !== shape.length) fail('BAD_DATA', `expected ${shape.length} strides; got ${strides.length}`);
  const layout = { dtype, shape, strides, bigEndian: false };
  if (shape.includes(0)) return { storage: storage.bytes, stored: placed(layout, 0, 0) };

  const { size } = dtypeInfo(dtype);
  const span = shape.reduce((last, length, axis) => last + (length - 1) * strides[axis], 1);
  const end = (offset + span) * size;
  if (end > storage.bytes.length) {
    const view = `${dtype}${formatShape(shape)} with strides ${formatShape(strides)} and offset ${offset}`;
    fail('BAD_DATA', `${view} takes ${end} bytes of its storage, which has ${storage.bytes.length}`);
  }
  // With a stride of zero, a tensor can be far larger than its storage.
  budget.spend(byteLengthOf({ dtype, shape }));
  return { storage: storage.bytes, stored: placed(layout, offset * size, span * size) };
}

/** What a Parameter or a tensor with attributes wraps. A subclass may give its data any meaning. */
function unwrap(call: Call): Pickled | undefined {
  const [inner, type, args] = call.args;
  switch (globalName(call.callee)) {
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
  const name = globalName(call.callee);
  if (name === 'torch._utils._rebuild_tensor_v2') return rebuildTensor(call.args, false, budget);
  return name === 'torch._utils._rebuild_tensor_v3' ? rebuildTensor(call.args, true, budget) : undefined;
}
