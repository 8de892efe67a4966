// Pickled torch tensors, made from awkward offsets, shapes and strides. The second part of an input states those, so
// that the reference knows the right result without reading a pickle.
import { decodePickle } from '../../src/pickle/index.ts';
import { DTYPES } from '../support/random.ts';
import { copyOption } from './check.mjs';
import { awkwardNumber, join, latin1, littleEndian, oneIn, repeatedly } from './mutate.mjs';
import { gather } from './references.mjs';

const STORAGES = { uint8: 'Byte', float16: 'Half', int32: 'Int', float64: 'Double', complex128: 'ComplexDouble' };
const MOST_GATHERED = 4096;

const pickled = (...pieces) => join(pieces.flat().map((piece) => (typeof piece === 'string' ? latin1(piece) : piece)));
const int = (value) => pickled('\x8a\x09', littleEndian(BigInt(value), 9));
const text = (value) => pickled('X', littleEndian(value.length, 4), value);
const tuple = (items) => pickled('(', items, 't');
const elements = ({ dtype, count }) => Buffer.alloc(count * DTYPES[dtype][1]).map((_, at) => at * 7 + (at >> 8));

function storageBlob(view) {
  const { dtype, count } = view;
  const id = tuple([text('storage'), `ctorch\n${STORAGES[dtype]}Storage\n`, text('0'), text('cpu'), int(count), 'N']);
  const magic = pickled('\x8a\x0a', Buffer.from('6cfc9c46f9206aa85019', 'hex'));
  const heads = [
    magic,
    int(1001),
    pickled('}', text('little_endian'), '\x88s'),
    pickled(id, 'Q'),
    pickled(']', text('0'), 'a'),
  ];
  return pickled(...heads.map((head) => ['\x80\x02', head, '.']), littleEndian(count, 8), elements(view));
}

function tensorPickle(view) {
  const blob = storageBlob(view);
  const storage = pickled('ctorch.storage\n_load_from_bytes\n(B', littleEndian(blob.length, 4), blob, 'tR');
  const layout = [int(view.offset), tuple(view.shape.map(int)), tuple(view.strides.map(int))];
  const hooks = 'ccollections\nOrderedDict\n)R';
  return pickled('\x80\x03ctorch._utils\n_rebuild_tensor_v2\n', tuple([storage, ...layout, '\x89', hooks]), 'R.');
}

export const torchTensor = {
  mutate(random) {
    const shape = random.shape(3, 4);
    const [strides, offset] = [shape.map(() => random.int(0, 6)), [random.int(0, 3)]];
    const count = shape.reduce((end, length, axis) => end + Math.max(length - 1, 0) * strides[axis], offset[0] + 1);
    repeatedly(random, () => {
      const list = random.pick([shape, strides, offset]);
      const at = random.int(0, Math.max(list.length - 1, 0));
      const number = Number(awkwardNumber(random, BigInt(list[at] ?? 0), count));
      if (list === offset || !oneIn(random, 4)) list[at] = number;
      else list.splice(at, random.int(0, 1), ...(oneIn(random, 2) ? [number] : []));
    });
    // A stride of zero may rightly make a large tensor, which would only slow the run.
    if (shape.reduce((product, length) => product * length, 1) > MOST_GATHERED && strides.includes(0)) shape.fill(2);
    const view = { dtype: random.pick(Object.keys(STORAGES)), count, offset: offset[0], shape, strides };
    return [tensorPickle(view), latin1(JSON.stringify(view))];
  },
  parse: ([bytes], _, vary) => decodePickle(bytes, copyOption(vary)),
  reference([, stated]) {
    const view = JSON.parse(stated);
    return gather(elements(view), view);
  },
  partsRead: 1,
};
