// safetensors, npy and npz, on one tensor of 100 MB.
import assert from 'node:assert/strict';
import { unzipSync, zipSync } from 'fflate';
import { decodeNpy, decodeNpz, decodeSafetensors, encodeNpy, encodeNpz, encodeSafetensors } from 'tensorwire/formats';
import { cost, race, speedup } from '../measure.mjs';

const FEW_ROUNDS = { rounds: 5, warmupMs: 0 };
const bytesOf = (data) => Buffer.from(data.buffer, data.byteOffset, data.byteLength);

export default async function* rows({ wanted }) {
  const x = new Float32Array(25_000_000).map((_, i) => i % 1000);
  const check = (data) => assert(bytesOf(data).equals(bytesOf(x)));

  const formats = {
    safetensors: [() => encodeSafetensors({ x }), (file) => decodeSafetensors(file, { copy: 'never' }).tensor('x')],
    npy: [() => encodeNpy(x), (file) => decodeNpy(file, { copy: 'never' })],
  };
  for (const [format, [write, read]] of Object.entries(formats)) {
    const name = `${format}, 100 MB`;
    if (!wanted(name)) continue;
    const file = write();
    check(read(file).data);
    const micros = await race({ encode: write, decode: () => read(file), 'a new copy': () => x.slice() }, FEW_ROUNDS);
    yield { name, micros, ratios: [cost('a new copy, to encode', micros['a new copy'], micros.encode)] };
  }

  const name = 'npz, 100 MB stored';
  if (!wanted(name)) return;
  const file = encodeNpz({ x });
  const contenders = {
    encode: () => encodeNpz({ x }),
    'fflate zipSync': () => zipSync({ 'x.npy': encodeNpy(x) }, { level: 0 }),
    decode: () => decodeNpz(file).tensor('x'),
    'fflate unzipSync': () => decodeNpy(unzipSync(file)['x.npy']),
  };
  check(contenders.decode().data);
  check(contenders['fflate unzipSync']().data);
  check(decodeNpz(contenders['fflate zipSync']()).tensor('x').data);
  const micros = await race(contenders, FEW_ROUNDS);
  const ratios = [
    speedup('fflate zipSync', micros['fflate zipSync'], micros.encode),
    speedup('fflate unzipSync', micros['fflate unzipSync'], micros.decode),
  ];
  yield { name, micros, ratios, note: 'decode checks the CRC and gives a view; unzipSync copies and checks nothing' };
}
