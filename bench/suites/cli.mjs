// The command line as a user meets it: a new process each time, with the files in the page cache.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { createDataset } from 'tensorwire/dataset';
import { cost, race } from '../measure.mjs';

const BINARY = fileURLToPath(new URL('../../dist/cli.js', import.meta.url));
const FILE_BYTES = 2 ** 32;
const ONE_SECOND = 1e6;

/** With no environment: NODE_EXTRA_CA_CERTS, for one, triples Node's own start, which would flatter ours. */
const node = (...args) => execFileSync(process.execPath, args, { encoding: 'utf8', env: {} });

/** Its tensors are a hole in the file, which costs no disk. */
function writeSafetensors(path, count) {
  const size = FILE_BYTES / count;
  const entry = (i) => ({ dtype: 'F32', shape: [size / 4096, 1024], data_offsets: [i * size, (i + 1) * size] });
  const header = JSON.stringify(Object.fromEntries(Array.from({ length: count }, (_, i) => [`layer.${i}`, entry(i)])));
  writeFileSync(
    path,
    Buffer.concat([Buffer.from(BigUint64Array.of(BigInt(header.length)).buffer), Buffer.from(header)]),
  );
  truncateSync(path, 8 + header.length + FILE_BYTES);
}

async function writeDataset(path, count) {
  const writer = await createDataset(path);
  const img = new Uint8Array(FILE_BYTES / count);
  for (let index = 0; index < count; index++) await writer.add({ img, cat: index, sents: ['the left one'] });
  await writer.finish();
}

export default async function* rows({ wanted }) {
  const folder = mkdtempSync(join(tmpdir(), 'tensorwire-'));
  const path = join(folder, 'file');
  try {
    if (wanted('--help')) {
      writeFileSync(`${path}.cjs`, '');
      assert.match(node(BINARY, '--help'), /Examples/);
      const contenders = { tensorwire: () => node(BINARY, '--help'), 'a bare node': () => node(`${path}.cjs`) };
      const micros = await race(contenders, { rounds: 40 });
      yield { name: '--help', micros, ratios: [cost('a bare node', micros['a bare node'], micros.tensorwire, 2)] };
    }
    const files = [
      ['inspect, 4 GB safetensors of 1,024 tensors', () => writeSafetensors(path, 1024), /1,024 tensors.*4\.29 GB/],
      ['inspect, 4 GB dataset of 32,768 records', () => writeDataset(path, 32_768), /32,768 records, 4\.\d\d GB/],
    ];
    for (const [name, write, expected] of files) {
      if (!wanted(name)) continue;
      await write();
      assert.match(node(BINARY, 'inspect', path), expected);
      const micros = await race({ tensorwire: () => node(BINARY, 'inspect', path) }, { rounds: 7 });
      rmSync(path);
      yield { name, micros, ratios: [cost('a second', ONE_SECOND, micros.tensorwire, 1)] };
    }
  } finally {
    rmSync(folder, { recursive: true });
  }
}
