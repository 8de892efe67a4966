import { DTYPES } from './random.js';

/** A random batch as a Map: lone tensors and lists, of any dtype, with empty and 0-d shapes. */
export function randomBatch(random) {
  const names = ['x', 'y', '', '10', '2', '__proto__', 'größe', '\ufeffbom', '名前🙂', 'long.'.repeat(30)];
  const batch = new Map();
  for (let count = random.int(0, 5); count > 0; count--) {
    const list = Array.from({ length: random.int(0, 3) }, () => random.tensor());
    batch.set(random.pick(names), random.int(0, 1) ? list : random.tensor());
  }
  return batch;
}

/** A batch of about `byteLength` bytes whose every word follows from `id`. */
export function stamped(id, byteLength) {
  const data = new Uint32Array(Math.ceil(byteLength / 4)).fill(id);
  return { id: Uint32Array.of(id), words: data };
}

/** The id of a stamped batch, after checking its words; `step` skips some of a large one. */
export function stampOf(batch, step = 1) {
  const [id] = batch.tensor('id').data;
  const { data } = batch.tensor('words');
  for (let i = data.length - 1; i >= 0; i -= step) {
    if (data[i] !== id || data[0] !== id) throw new Error(`batch ${id} has ${data[i]} at word ${i}`);
  }
  return id;
}

export async function collect(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

/** The offset table and payload as docs/format.md specifies them, by a plain loop. */
export function referenceParts(batch, metaText = '') {
  const tensors = [...batch.values()].flat();
  const fields = [];
  const put = (bytes, value) => {
    const field = Buffer.alloc(8);
    field.writeBigInt64LE(BigInt(value));
    fields.push(field.subarray(0, bytes));
  };
  let payload = Buffer.alloc(0);
  let dims = 0;
  for (const { dtype, shape, data } of tensors) {
    payload = Buffer.concat([payload], Math.ceil(payload.length / 16) * 16);
    put(8, payload.length);
    put(4, dims);
    put(2, Object.keys(DTYPES).indexOf(dtype));
    put(2, shape.length);
    dims += shape.length;
    payload = Buffer.concat([payload, new Uint8Array(data.buffer, data.byteOffset, data.byteLength)]);
  }
  for (const length of tensors.flatMap(({ shape }) => shape)) put(8, length);
  for (const [name, value] of batch) {
    put(4, Buffer.byteLength(name));
    put(4, Array.isArray(value) ? value.length : -1);
  }
  const names = Buffer.from([...batch.keys()].join(''));
  const rest = [...fields.splice(0), names, Buffer.from(metaText)];
  put(4, 1);
  put(8, 0);
  put(8, 0);
  put(8, payload.length);
  for (const count of [batch.size, tensors.length, dims, names.length, Buffer.byteLength(metaText), 0]) put(4, count);
  return { table: Buffer.concat([Buffer.from('TWIR'), ...fields, ...rest]), payload };
}
