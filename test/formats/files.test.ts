// What safetensors, npy and npz have in common.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { cast, permute, tensor } from 'tensorwire';
import { decodeNpy, decodeNpz, decodeSafetensors, encodeNpy, encodeNpz, encodeSafetensors } from 'tensorwire/formats';
import { describe, expect, test } from 'vitest';
import { refusal } from '../support/errors.js';
import { checkFileEntry } from '../support/file-entries.js';
import { DTYPES, seeded } from '../support/random.js';
import { manifest, tagged } from '../support/tagged.js';
import { ROOT } from '../support/tools.js';

const numpyDTypes = Object.keys(DTYPES).filter((dtype) => !/^(bfloat|float8)/.test(dtype));
const FORMATS = {
  safetensors: {
    dtypes: Object.keys(DTYPES).filter((dtype) => dtype !== 'complex128'),
    write: (x) => encodeSafetensors({ x }),
    read: (bytes, options?) => decodeSafetensors(bytes, options).tensor('x'),
  },
  npy: { dtypes: numpyDTypes, write: encodeNpy, read: decodeNpy },
  npz: {
    dtypes: numpyDTypes,
    write: (x) => encodeNpz({ x }),
    read: (bytes, options?) => decodeNpz(bytes, options).tensor('x'),
  },
};

test.each(manifest(join(ROOT, 'test/fixtures/golden/files'), ...Object.keys(FORMATS)))('reads $path', checkFileEntry);

describe.each(Object.entries(FORMATS))('%s', (format, { dtypes, write, read }) => {
  test('gives back random tensors of every dtype that it has, and refuses the others by name', () => {
    const random = seeded(1);
    for (const dtype of Object.keys(DTYPES)) {
      for (let round = 0; round < 8; round++) {
        const x = random.tensor(dtype);
        if (dtypes.includes(dtype)) expect(tagged(read(write(x)))).toEqual(tagged(x));
        else expect(() => write(x)).toThrow(refusal('UNSUPPORTED', new RegExp(dtype)));
      }
    }
  });

  test('keeps 64-bit integers exact', () => {
    const data = BigInt64Array.of(2n ** 53n + 1n, -(2n ** 63n));
    expect(read(write(data)).data).toEqual(data);
  });

  test('writes views and recipes in C order, and nothing of their neighbours', () => {
    const x = tensor(Int16Array.of(9, 1, 2, 3, 4, 5, 6, 9).subarray(1, 7), [2, 3]);
    expect(read(write(permute(x, [1, 0])))).toEqual(tensor(Int16Array.of(1, 4, 2, 5, 3, 6), [3, 2]));
    expect(write(cast(x, 'float32'))).toEqual(write(tensor(Float32Array.of(1, 2, 3, 4, 5, 6), [2, 3])));
  });

  test('gives a view where the bytes are aligned, else a copy or an error', () => {
    const file = write(Float64Array.of(1, 2));
    for (let shift = 0; shift < 8; shift++) {
      const moved = new Uint8Array(file.length + shift).subarray(shift);
      moved.set(file);
      const { data } = read(moved);
      expect([...data]).toEqual([1, 2]);
      expect(data.buffer === moved.buffer).toBe(shift === 0);
      expect(read(moved, { copy: 'always' }).data.buffer).not.toBe(moved.buffer);
      if (shift > 0) expect(() => read(moved, { copy: 'never' })).toThrow(refusal('COPY_REQUIRED', /aligned to 8/));
    }
    expect(() => read(file, { copy: true })).toThrow(refusal('INVALID_ARGUMENT', /copy must be/));
  });

  test('reads an ArrayBuffer and shared memory', () => {
    const file = write(Int32Array.of(7));
    const shared = new Uint8Array(new SharedArrayBuffer(file.length));
    shared.set(file);
    expect([read(file.buffer).data[0], read(shared).data[0]]).toEqual([7, 7]);
  });

  test('copies nothing of an aligned 100 MB payload', () => {
    const file = write(new Float32Array(25_000_000));
    const before = process.memoryUsage().arrayBuffers;
    const { data } = read(file, { copy: 'never' });
    expect(process.memoryUsage().arrayBuffers - before).toBeLessThan(1_000_000);
    expect(data.buffer === file.buffer && data.length).toBe(25_000_000);
  });

  test('refuses every proper prefix', () => {
    const file = write(Int32Array.of(1, 2, 3));
    for (let length = 0; length < file.length; length++) {
      expect(() => read(file.subarray(0, length))).toThrow(refusal('TRUNCATED'));
    }
  });

  test('meets damage with a value or its own error', () => {
    const random = seeded(2);
    const x = random.tensor('int16', [9, 7]);
    const files = format === 'npz' ? [write(x), encodeNpz({ x }, { compress: true })] : [write(x)];
    for (let round = 0; round < 4000; round++) {
      const file = random.pick(files).slice();
      for (let hits = random.int(1, 3); hits > 0; hits--) file[random.int(0, file.length - 1)] = random.int(0, 255);
      let found: unknown;
      try {
        found = read(file);
      } catch (error) {
        expect(error.name).toBe('TensorwireError');
      }
      if (found && format === 'npz') expect(found).toEqual(x);
    }
  });
});

describe('frozen files', () => {
  const frozen = (path) => readFileSync(join(ROOT, 'test/fixtures/frozen', path));
  const weights = tensor(Float32Array.of(1.5, -2, 0, 3, 4, 5), [2, 3]);
  const entries = [
    ['10', tensor(Uint8Array.of(1, 0, 1), [3], 'bool')],
    ['2', tensor(BigInt64Array.of(2n ** 53n + 1n), [])],
    ['weights', weights],
  ];

  test('safetensors', () => {
    const map = decodeSafetensors(frozen('safetensors/batch.safetensors'));
    expect([[...map], map.meta]).toEqual([entries, { step: '7' }]);
  });

  test('npy', () => expect(decodeNpy(frozen('npy/weights.npy'))).toEqual(weights));

  test.each(['stored', 'deflated'])('%s npz', (name) => {
    expect([...decodeNpz(frozen(`npz/${name}.npz`))]).toEqual(entries);
  });
});
