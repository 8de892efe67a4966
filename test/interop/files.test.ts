import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { decodeNpz, encodeNpy, encodeNpz, encodeSafetensors } from 'tensorwire/formats';
import { describe, expect, test } from 'vitest';
import { checkFileEntry, FILE_DECODERS } from '../support/file-entries.js';
import { DTYPES, seeded } from '../support/random.js';
import { manifest, tagged } from '../support/tagged.js';
import { tempFolder } from '../support/temp.js';
import { python, ROOT, shared } from '../support/tools.js';

describe.each(['golden', 'public'])('%s', (folder) => {
  test.each(manifest(shared(folder), ...Object.keys(FILE_DECODERS)))('$path', checkFileEntry);
});

const NAMES = ['z', '10', '2', '__proto__', '', 'a.b/c', 'température', '🙂', '"\\'];

function randomBatches(seed, dtypes) {
  const random = seeded(seed);
  const oneOfEach = new Map(dtypes.map((dtype) => [dtype, random.tensor(dtype, [3, 2])]));
  const batch = () =>
    NAMES.slice(random.int(0, NAMES.length)).map((name) => [name, random.tensor(random.pick(dtypes))]);
  const large = new Map([['large', random.tensor('int16', [300, 1000])]]);
  return [oneOfEach, large, ...Array.from({ length: 30 }, () => new Map(batch()))];
}

function readInPython(files, suffix, options?) {
  const folder = tempFolder();
  const paths = files.map((bytes, index) => {
    writeFileSync(join(folder, index + suffix), bytes);
    return join(folder, index + suffix);
  });
  return JSON.parse(python(join(ROOT, 'test/interop/python/read_files.py'), paths, options));
}

test('safetensors reads what we write', () => {
  const batches = randomBatches(
    1,
    Object.keys(DTYPES).filter((dtype) => dtype !== 'complex128'),
  );
  const meta = { note: 'héllo "🙂"' };
  const files = batches.map((batch) => encodeSafetensors(batch, { meta }));
  const expected = batches.map((batch) => ({ tensors: Object.fromEntries(tagged(batch).$dict), meta }));
  expect(readInPython(files, '.safetensors')).toEqual(expected);
});

describe.each([
  ['numpy 1', true],
  ['numpy 2', false],
])('%s', (_, legacy) => {
  const batches = randomBatches(
    2,
    Object.keys(DTYPES).filter((dtype) => !/^(bfloat|float8)/.test(dtype)),
  );

  test('reads our npy', () => {
    const tensors = batches.flatMap((batch) => [...batch.values()]);
    expect(readInPython(tensors.map(encodeNpy), '.npy', { legacy })).toEqual(tensors.map(tagged));
  });

  test.each([false, true])('reads our npz (compress: %s)', (compress) => {
    const files = batches.map((batch) => encodeNpz(batch, { compress }));
    expect(readInPython(files, '.npz', { legacy })).toEqual(batches.map(tagged));
  });
});

test('more than 65,535 members, which need zip64, pass in both directions', () => {
  const folder = tempFolder();
  const [ours, theirs] = [join(folder, 'ours.npz'), join(folder, 'theirs.npz')];
  writeFileSync(ours, encodeNpz(new Map(Array.from({ length: 66_000 }, (_, i) => [`m${i}`, Int32Array.of(i)]))));
  const copy = [
    'import sys, zipfile',
    'with zipfile.ZipFile(sys.argv[1]) as old, zipfile.ZipFile(sys.argv[2], "w") as new:',
    '    for name in old.namelist(): new.writestr(name, old.read(name))',
  ];
  python('-c', [copy.join('\n'), ours, theirs]);
  const map = decodeNpz(readFileSync(theirs));
  expect([map.size, map.tensor('m65999').data[0]]).toEqual([66_000, 65_999]);
});
