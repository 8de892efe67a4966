// Other ways to turn a batch into bytes and back, each with its best settings.
import v8 from 'node:v8';
import * as arrow from 'apache-arrow';
import { Encoder } from 'cbor-x';
import { Packr } from 'msgpackr';

const ARRAYS = { float32: Float32Array, int64: BigInt64Array };
const packr = new Packr({ moreTypes: true, structures: [] });
const cbor = new Encoder({ structures: [] });

const binaryColumn = (bytes) =>
  arrow.makeData({ type: new arrow.Binary(), length: 1, valueOffsets: Int32Array.of(0, bytes.length), data: bytes });

/** Concatenates by hand into a buffer that is reused, with JSON for the offsets. */
let joined = new Uint8Array(0);
function writeArrow(input) {
  const pieces = [];
  let size = 0;
  const describe = ({ dtype, shape, data }) => {
    const offset = size;
    pieces.push(offset, data);
    size += (data.byteLength + 7) & ~7;
    return [dtype, shape, offset, data.length];
  };
  const table = Object.entries(input).map(([name, value]) =>
    Array.isArray(value) ? [name, value.map(describe), 1] : [name, describe(value), 0],
  );
  if (joined.length < size) joined = new Uint8Array(size);
  const floats = new Float32Array(joined.buffer);
  const longs = new BigInt64Array(joined.buffer);
  for (let i = 0; i < pieces.length; i += 2) {
    const data = pieces[i + 1];
    (data instanceof Float32Array ? floats : longs).set(data, pieces[i] / data.BYTES_PER_ELEMENT);
  }
  const columns = {
    _buffer: binaryColumn(joined.subarray(0, size)),
    _metadata: binaryColumn(Buffer.from(JSON.stringify(table))),
  };
  return arrow.tableToIPC(new arrow.Table(new arrow.RecordBatch(columns)), 'stream');
}

function readArrow(bytes) {
  const [payload, metadata] = arrow.tableFromIPC(bytes).batches[0].data.children.map((column) => column.values);
  const text = Buffer.from(metadata.buffer, metadata.byteOffset, metadata.length).toString();
  const { buffer, byteOffset } = payload;
  const view = ([dtype, shape, at, length]) => ({
    dtype,
    shape,
    data: new ARRAYS[dtype](buffer, byteOffset + at, length),
  });
  const output = {};
  for (const [name, value, isList] of JSON.parse(text.slice(0, text.lastIndexOf(']') + 1))) {
    output[name] = isList ? value.map(view) : view(value);
  }
  return output;
}

/** Each makes the round trip and returns a record of tensors. */
export const PEERS = {
  'v8.serialize': (input) => v8.deserialize(v8.serialize(input)),
  msgpackr: (input) => packr.unpack(packr.pack(input)),
  'cbor-x': (input) => cbor.decode(cbor.encode(input)),
  'apache-arrow': (input) => readArrow(writeArrow(input)),
};
