// A whole tensor on a folder against the same bytes in one plain file. Reads come from the page cache on both sides.
import { deepStrictEqual, ok } from 'node:assert';
import { mkdtemp, open, rename, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { folderVolume } from 'tensorwire/node';
import { readObject, writeObject } from 'tensorwire/volume';
import { lowerQuartile, race, speedup } from '../measure.mjs';

const SHAPE = [65_536, 1024];
const ROUNDS = 7;
const TARGET = 0.8;

const bytesOf = ({ data }) => Buffer.from(data.buffer, data.byteOffset, data.byteLength);

async function writePlain(path, bytes, { sync }) {
  const file = await open(path, 'w');
  await file.writev([bytes]);
  if (sync) await file.sync();
  await file.close();
}

/** One call into one buffer, which is quicker than readFile's small steps. */
async function readPlain(path, offset, length) {
  const file = await open(path);
  const { buffer } = await file.read(Buffer.allocUnsafeSlow(length), 0, length, offset);
  await file.close();
  return buffer;
}

/** Each write goes to a new name, and the last one's removal is not timed. */
async function raceWrites(root, contenders) {
  const samples = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]));
  for (let round = 0; round < ROUNDS; round++) {
    for (const [name, write] of Object.entries(contenders)) {
      const path = join(root, 'written');
      const start = performance.now();
      await write(path);
      samples[name].push((performance.now() - start) * 1000);
      await rm(path, { recursive: true });
      // The file system frees the blocks at its next commit, which would otherwise fall to the next contender.
      await writePlain(join(root, 'settle'), Buffer.alloc(1), { sync: true });
    }
  }
  return Object.fromEntries(Object.entries(samples).map(([name, times]) => [name, lowerQuartile(times)]));
}

async function* rows(root, wanted) {
  const value = { dtype: 'float32', shape: SHAPE, data: new Float32Array(SHAPE[0] * SHAPE[1]) };
  for (let i = 0; i < value.data.length; i++) value.data[i] = i % 100_003;
  const bytes = bytesOf(value);

  let name = 'write 256 MiB to a folder';
  if (wanted(name)) {
    const micros = await raceWrites(root, {
      tensorwire: (path) => writeObject(folderVolume(path), value),
      'write and fsync': (path) => writePlain(path, bytes, { sync: true }),
      'tensorwire, sync: false': (path) => writeObject(folderVolume(path, { sync: false }), value),
      'write alone': (path) => writePlain(path, bytes, { sync: false }),
    });
    const ratios = [
      speedup('write and fsync', micros['write and fsync'], micros.tensorwire, TARGET),
      speedup('write alone, with sync: false', micros['write alone'], micros['tensorwire, sync: false']),
      speedup('write alone, though we sync', micros['write alone'], micros.tensorwire),
    ];
    yield { name, micros, ratios, note: 'writeObject includes checksums; the target is for its default, which syncs' };
  }

  const plain = join(root, 'plain');
  await writePlain(plain, bytes, { sync: true });
  for (const [label, chunks, target] of [
    ['read 256 MiB from a folder', undefined, TARGET],
    ['read 256 MiB from a grid of 16 × 4 chunks', [4096, 256]],
  ]) {
    if (!wanted(label)) continue;
    const volume = folderVolume(join(root, 'object'));
    await writeObject(volume, value, { chunks, overwrite: true });
    ok(bytesOf(await readObject(volume)).equals(bytes) && (await readPlain(plain, 0, bytes.length)).equals(bytes));
    const contenders = { tensorwire: () => readObject(volume), read: () => readPlain(plain, 0, bytes.length) };
    const micros = await race(contenders, { rounds: ROUNDS });
    const ratios = [speedup('one read', micros.read, micros.tensorwire, target)];
    yield { name: label, micros, ratios, note: 'readObject verifies every checksum' };
  }

  name = 'read ten rows from a folder';
  if (wanted(name)) {
    const volume = folderVolume(join(root, 'object'));
    await writeObject(volume, value, { overwrite: true });
    const rowBytes = SHAPE[1] * 4;
    const contenders = {
      tensorwire: () => readObject(volume, { slices: [[5000, 5010]] }),
      read: () => readPlain(plain, 5000 * rowBytes, 10 * rowBytes),
    };
    deepStrictEqual(bytesOf(await contenders.tensorwire()), await contenders.read());
    yield { name, micros: await race(contenders), ratios: [], note: 'readObject also reads .meta, before and after' };
  }

  name = 'read 100 scattered rows from a folder';
  if (wanted(name)) {
    const volume = folderVolume(join(root, 'object'));
    await writeObject(volume, value, { overwrite: true });
    let last = 1;
    const nextRow = () => {
      last = (last * 48_271) % 2_147_483_647;
      return last % SHAPE[0];
    };
    const someRows = () => Array.from({ length: 100 }, nextRow);
    const oneByOne = (indices) => Promise.all(indices.map((row) => readObject(volume, { slices: [[row, row + 1]] })));
    const indices = someRows();
    deepStrictEqual(
      bytesOf(await readObject(volume, { indices })),
      Buffer.concat((await oneByOne(indices)).map(bytesOf)),
    );
    const micros = await race({
      tensorwire: () => readObject(volume, { indices: someRows() }),
      'a slice for each': () => oneByOne(someRows()),
    });
    yield { name, micros, ratios: [speedup('a slice for each', micros['a slice for each'], micros.tensorwire, 1)] };
  }

  name = 'overwrite 256 MiB on a folder';
  if (wanted(name)) {
    const volume = folderVolume(join(root, 'object'));
    const replacePlain = async () => {
      await writePlain(`${plain}.new`, bytes, { sync: true });
      await rename(`${plain}.new`, plain);
    };
    const contenders = { tensorwire: () => writeObject(volume, value, { overwrite: true }), plain: replacePlain };
    const micros = await race(contenders, { rounds: ROUNDS });
    yield { name, micros, ratios: [speedup('write, fsync and rename', micros.plain, micros.tensorwire)] };
  }
}

export default async function* volumeSuite({ wanted }) {
  const root = await mkdtemp(join(tmpdir(), 'tensorwire-bench-'));
  try {
    yield* rows(root, wanted);
  } finally {
    await rm(root, { recursive: true, force: true });
  }
}
