// Arrow IPC against apache-arrow's own reader and writer, and pyarrow.serialize blobs against a copy of their bytes.
import assert from 'node:assert/strict';
import { tableFromIPC, tableToIPC } from 'apache-arrow';
import { encode } from 'tensorwire';
import { fromColumns, readArrow, toColumns, toTable, writeArrow } from 'tensorwire/arrow';
import { decodePyarrow, encodePyarrow } from 'tensorwire/formats';
import { cost, race, speedup } from '../measure.mjs';
import { WORKLOADS } from '../workloads.mjs';

const QUICK = { rounds: 9 };
const row = (name, micros) => ({
  name,
  micros,
  ratios: [speedup('apache-arrow', micros['apache-arrow'], micros.tensorwire)],
});

/** apache-arrow is handed a ready table, and only has to find the two values when it reads. */
async function* packedRows(workload, wanted) {
  const batch = encode(WORKLOADS[workload]());
  const table = toTable(batch);
  const bytes = writeArrow(batch, { format: 'file' });
  assert.deepEqual(readArrow(bytes)[0].toObject(), batch.toObject());
  assert.deepEqual(readArrow(tableToIPC(table, 'file'))[0].toObject(), batch.toObject());
  const contenders = {
    writeArrow: {
      tensorwire: () => writeArrow(batch, { format: 'file' }),
      'apache-arrow': () => tableToIPC(table, 'file'),
    },
    readArrow: { tensorwire: () => readArrow(bytes), 'apache-arrow': () => [...tableFromIPC(bytes).get(0)] },
  };
  for (const [verb, both] of Object.entries(contenders)) {
    if (wanted(`${verb} ${workload}`)) yield row(`${verb} ${workload}`, await race(both, QUICK));
  }
}

async function columnsRow(name) {
  const input = WORKLOADS.tokens();
  const bytes = tableToIPC(toColumns(input));
  const theirs = () => tableFromIPC(bytes).batches[0].data.children.map((data) => (data.children[0] ?? data).values);
  assert.deepEqual(fromColumns(bytes).toObject(), input);
  assert.deepEqual(
    theirs(),
    Object.values(input).map(({ data }) => data),
  );
  return row(name, await race({ tensorwire: () => fromColumns(bytes), 'apache-arrow': theirs }, QUICK));
}

async function blobRow(name, value, options) {
  const blob = encodePyarrow(value);
  assert.deepEqual(decodePyarrow(blob), value);
  const micros = await race(
    { encode: () => encodePyarrow(value), decode: () => decodePyarrow(blob), copy: () => blob.slice() },
    options,
  );
  return { name, micros, ratios: [cost('a copy, to decode', micros.copy, micros.decode)] };
}

const record = () =>
  new Map(
    Object.entries({
      img: new Uint8Array(120_000).fill(1),
      mask: new Uint8Array(3000).fill(2),
      cat: 5,
      seg_id: 1234,
      img_name: 'train_000000581857.jpg',
      num_sents: 2,
      sents: ['the person on the left', 'a woman in a red coat'],
    }),
  );

const keys = () =>
  Array.from({ length: 1_000_000 }, (_, i) => Uint8Array.from(String(i), (digit) => digit.charCodeAt(0)));

export default async function* rows({ wanted }) {
  for (const workload of ['tiny', 'tokens', 'vision']) yield* packedRows(workload, wanted);
  if (wanted('fromColumns tokens')) yield await columnsRow('fromColumns tokens');
  if (wanted('pyarrow record')) yield await blobRow('pyarrow record', record(), QUICK);
  if (wanted('pyarrow million keys')) yield await blobRow('pyarrow million keys', keys(), { rounds: 3, warmupMs: 0 });
}
