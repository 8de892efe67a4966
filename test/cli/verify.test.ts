import { readFileSync, rmSync } from 'node:fs';
import { tableFromArrays, tableToIPC } from 'apache-arrow';
import { zipSync } from 'fflate';
import { encode, tensor } from 'tensorwire';
import { toColumns, writeArrow } from 'tensorwire/arrow';
import { verifyFile } from 'tensorwire/files';
import { encodeEnvelope, encodeNpy, encodeNpz, encodePyarrow, encodeSafetensors } from 'tensorwire/formats';
import { folderVolume } from 'tensorwire/node';
import { writeObject } from 'tensorwire/volume';
import { expect, test } from 'vitest';
import { damaged, refuse, succeed, workspace } from '../support/cli-files.js';
import { seeded } from '../support/random.js';

const verdict = async (file) => (await succeed(['verify', file])).stdout;
const batches = ['zero', 'one', 'two!', 'three'].map((word) => ({ word: Buffer.from(`<${word}>`) }));

test('says how far checksums vouch for a file', async () => {
  const { put } = workspace();
  const [plain, sealed] = [false, true].map((checksum) => writeArrow(batches, { checksum }));
  expect(await verdict(put('a', sealed))).toBe(
    'OK: Arrow stream, native dialect, 4 batches, 4 tensors; the structure is whole, and the checksums match\n',
  );
  expect(await verdict(put('b', plain))).toMatch(/no checksums to vouch/);
  expect(await verdict(put('c', [plain, sealed]))).toMatch(/8 batches.*match in the 4 that have them/);
});

test('says what it did not check', async () => {
  const { put, dataset } = workspace();
  const archive = zipSync({ 'a.npy': encodeNpy(new Int8Array(1)), 'notes.txt': Buffer.from('hello') });
  expect(await verdict(put('a', archive))).toMatch(/1 tensor;.*\nNot checked: 1 field of other types/);
  expect(await verdict(await dataset('b', [Buffer.from('raw')]))).toMatch(/\nNot decoded: 1 record of plain bytes/);
});

test.each(['stream', 'file'])('names the first damaged batch of an Arrow %s', async (format) => {
  const bytes = damaged(damaged(writeArrow(batches, { format, checksum: true }), 'three'), 'two!');
  const file = workspace().put('a', bytes);
  await refuse(['verify', file], /batch 2: .*checksum/i);
  await refuse(['verify', '-'], /standard input: batch 2: .*checksum/i, { stdin: bytes });
  await refuse(['inspect', file, '--index', '2', '--stats'], /batch 2: .*checksum/i);
});

test('names the batch in which a stream is cut', async () => {
  const bytes = Buffer.from(writeArrow(batches));
  const cut = bytes.subarray(0, bytes.indexOf('<one>') + 2);
  await refuse(['verify', workspace().put('a', cut)], /batch 1: .*past the file's/);
  await refuse(['verify', '-'], /batch 1: .*ends early/, { stdin: cut });
  await refuse(['verify', '-'], /batch 4: .*without its end marker/, { stdin: bytes.subarray(0, -8) });
});

test('names a damaged member of an npz, even an empty one', async () => {
  const { put } = workspace();
  const bytes = encodeNpz({ a: new Int8Array(1), b: Buffer.from('<two!>'), empty: new Float32Array(0) });
  await refuse(['verify', put('a', damaged(bytes, 'two!'))], /member "b": expected the CRC-32/);
  const retyped = Buffer.from(Buffer.from(bytes).toString('latin1').replace('<f4', '<i4'), 'latin1');
  await refuse(['verify', put('b', retyped)], /member "empty": expected the CRC-32/);
});

test('names the first damaged record', async () => {
  const { put, dataset } = workspace();
  const bytes = readFileSync(await dataset('a', batches, { values: 'native', keys: [...'abcd'] }));
  expect(await verdict(put('b', bytes))).toMatch(/4 records; .*checksums match/);
  await refuse(['verify', put('c', damaged(bytes, 'two!'))], /record 2 \(key "c"\): .*checksum/i);
  await refuse(['verify', put('d', bytes.subarray(0, -4096))], /cut short|truncated|ends early/i);
});

test('takes a record whose encoding is gone for damage', async () => {
  const file = await workspace().dataset('a', [{}, Buffer.from('?'), {}], { values: 'pickle' });
  await refuse(['verify', file], /record 1: unlike most records/);
});

test('names a damaged or missing chunk', async () => {
  const { folder, put, path } = workspace();
  await writeObject(folderVolume(folder), tensor(Buffer.from('one two!'), [2, 4]), { chunks: [1, 4] });
  expect(await verdict(folder)).toMatch(/checksums match/);
  put('1,0.dat', damaged(readFileSync(path('1,0.dat')), 'two!'));
  await refuse(['verify', folder], /1,0\.dat.*checksum/i);
  rmSync(path('0,0.dat'));
  await refuse(['verify', folder], /0,0\.dat/);
});

const x = tensor(Int16Array.of(1, 2, 3, 4), [2, 2]);
const SAMPLES = {
  native: encode({ x }).copyBytes(),
  'a Ray file': writeArrow([{ x }, { x }], { dialect: 'ray', format: 'file' }),
  columns: tableToIPC(toColumns({ x, list: [x, x] })),
  'a file of columns': tableToIPC(tableFromArrays({ n: Int8Array.of(1) }), 'file'),
  safetensors: encodeSafetensors({ x }),
  npy: encodeNpy(x),
  npz: encodeNpz({ x }, { compress: true }),
  envelope: Buffer.concat(encodeEnvelope(x)),
  pyarrow: encodePyarrow({ x }),
};

test.each(Object.entries(SAMPLES))(
  '%s is refused when cut, and meets damage with its own error',
  async (name, bytes) => {
    await verifyFile(bytes);
    // A blob is whole without the padding that ends it.
    for (let length = 0; length < bytes.length - (name === 'pyarrow' ? 64 : 0); length += 3) {
      await expect(verifyFile(bytes.subarray(0, length))).rejects.toMatchObject({ name: 'TensorwireError' });
    }
    const random = seeded(1);
    for (let round = 0; round < 400; round++) {
      const copy = Uint8Array.from(bytes);
      copy[random.int(0, copy.length - 1)] = random.pick([0, 1, 0x7f, 0xff, random.int(0, 255)]);
      await verifyFile(copy).catch((error) => expect(error).toMatchObject({ name: 'TensorwireError' }));
    }
  },
);
