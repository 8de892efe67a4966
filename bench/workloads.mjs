// The batches that the codec, live, channel and stream suites move. Sources lie in the JS heap.

function filled(dtype, shape) {
  const count = shape.reduce((product, length) => product * length, 1);
  const data = new { int32: Int32Array, int64: BigInt64Array, float32: Float32Array }[dtype](count);
  for (let i = 0; i < count; i++) data[i] = dtype === 'int64' ? BigInt((i * 31) % 50_000) : Math.sin(i);
  return { dtype, shape, data };
}

/** Each takes a scale: 10 gives ten times the rows, or for ragged ten times the tensors. */
export const WORKLOADS = {
  tiny: (scale = 1) => ({
    obs: filled('float32', [4 * scale, 32]),
    action: filled('int64', [4 * scale]),
    reward: filled('float32', [4 * scale]),
  }),
  tokens: (scale = 1) => ({
    input_ids: filled('int64', [32 * scale, 512]),
    attention_mask: filled('int64', [32 * scale, 512]),
    labels: filled('int64', [32 * scale]),
  }),
  ragged: (scale = 1) => ({
    boxes: Array.from({ length: 4096 * scale }, (_, i) => filled('float32', [1 + ((i * 7919) % 64), 4])),
  }),
  vision: (scale = 1) => ({
    pixels: filled('float32', [32 * scale, 3, 224, 224]),
    labels: filled('int64', [32 * scale]),
  }),
};

const CAMERAS = ['gate', 'loading-dock', 'lobby', 'car-park-north'];

/** Each makes message number `id` of one kind of a service's traffic. */
export const LIVE_MESSAGES = {
  step: (id) => ({ tensors: WORKLOADS.tiny(), meta: { episode: 40 + (id >> 5), step: 1_000_000 + id * 37 } }),
  request(id) {
    const row = () => filled('int64', [1, 8 + ((id * 7919) % 121)]);
    const meta = { id: `req-${(Math.imul(id + 1, 2654435761) >>> 0).toString(16)}-${id}` };
    return { tensors: { input_ids: row(), attention_mask: row(), token_type_ids: row() }, meta };
  },
  detections(id) {
    const n = (id * 7919) % 51;
    const tensors = { boxes: filled('float32', [n, 4]), scores: filled('float32', [n]), labels: filled('int32', [n]) };
    return { tensors, meta: { frame: 90_000 + id, camera: CAMERAS[id % CAMERAS.length] } };
  },
  embedding: (id) => ({ tensors: { embedding: filled('float32', [384]).data }, meta: { id: 5_000_000 + id } }),
};

export const payloadBytes = (input) =>
  Object.values(input)
    .flat()
    .reduce((sum, { data }) => sum + data.byteLength, 0);

export const mapTensors = (input, change) =>
  Object.fromEntries(
    Object.entries(input).map(([name, value]) => [name, Array.isArray(value) ? value.map(change) : change(value)]),
  );

/** Reads `.data` of a tensor, or of every tensor in a list. */
export function itemCount(value) {
  if (!Array.isArray(value)) return value.data.length;
  let items = 0;
  for (let i = 0; i < value.length; i++) items += value[i].data.length;
  return items;
}
