import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { cast, contiguous, slice, tensor } from 'tensorwire';
import { expect, test } from 'vitest';
import { xxh3 } from '../../src/kernel/checksum.js';
import { Xxh3 } from '../../src/kernel/running-checksum.js';
import { firstDifference } from '../kernel/reference.js';
import { REAL_DTYPES, valuesOf } from '../kernel/reference-cast.js';
import { DTYPES, seeded } from '../support/random.js';
import { tempFolder } from '../support/temp.js';
import { python, ROOT } from '../support/tools.js';

const SCRIPT = join(ROOT, 'test/interop/python/kernel_reference.py');
const ask = (args, requests) => python(SCRIPT, args, { input: JSON.stringify(requests) });

const FLOATS = REAL_DTYPES.filter((dtype) => dtype.includes('float'));
const SMALL_FLOATS = FLOATS.filter((dtype) => DTYPES[dtype][1] < 4);
const inNumpy = (dtype) => !/bfloat|float8/.test(dtype);

function everyPattern(dtype) {
  const [array, size] = DTYPES[dtype];
  return tensor(
    array.from({ length: dtype === 'bool' ? 2 : 256 ** size }, (_, i) => i),
    undefined,
    dtype,
  );
}

/** Bit for bit, but any NaN stands for any other. */
function expectCastsToMatch(jobs) {
  const folder = tempFolder();
  const sources = [...new Set(jobs.map(({ source }) => source))];
  for (const [number, { data }] of sources.entries()) writeFileSync(join(folder, `source${number}`), data);
  ask(
    ['cast', folder],
    jobs.map(({ source, ...job }) => ({ ...job, from: source.dtype, source: `source${sources.indexOf(source)}` })),
  );
  for (const [number, { source, to, by, ...options }] of jobs.entries()) {
    const ours = contiguous(cast(source, to, options)).data;
    const theirs = new DTYPES[to][0](new Uint8Array(readFileSync(join(folder, `${number}`))).buffer);
    expect(ours.length).toBe(theirs.length);
    if (firstDifference(ours, theirs) < 0) continue;
    const isNan = (data, i) => Number.isNaN(valuesOf({ dtype: to, data: data.subarray(i, i + 1) })[0]);
    const wrong = ours.findIndex((bits, i) => !Object.is(bits, theirs[i]) && !(isNan(ours, i) && isNan(theirs, i)));
    expect(wrong, `${source.dtype} ${source.data[wrong]} to ${to}: ${ours[wrong]}, by ${by} ${theirs[wrong]}`).toBe(-1);
  }
}

/** Each value of a small float, and each point halfway between two of them or just past the largest. */
function boundariesOf(dtype) {
  const values = valuesOf(everyPattern(dtype)).filter((value) => Number.isFinite(value) && value > 0);
  values.push(2 * values.at(-1) - values.at(-2));
  return values.flatMap((value, i) => [value, (value + (values[i - 1] ?? 0)) / 2]);
}

test('every 8 and 16-bit input is cast as torch and numpy cast it', () => {
  const jobs = [];
  for (const source of REAL_DTYPES.filter((dtype) => DTYPES[dtype][1] <= 2).map(everyPattern)) {
    const isFloat = FLOATS.includes(source.dtype);
    for (const to of REAL_DTYPES) {
      // Python leaves a float that does not fit an integer undefined, so only those that fit are compared.
      const needsFit = isFloat && to.includes('int');
      const bits = 8 * DTYPES[to][1];
      const [least, past] = to.startsWith('u') ? [0, 2 ** bits] : [-(2 ** (bits - 1)), 2 ** (bits - 1)];
      const values = needsFit && valuesOf(source).map(Math.trunc);
      const fitting = needsFit && {
        ...source,
        data: source.data.filter((_, i) => values[i] >= least && values[i] < past),
      };
      const job = fitting
        ? { source: tensor(fitting.data, undefined, source.dtype), to }
        : { source, to, overflow: 'wrap' };
      jobs.push({ ...job, by: 'torch' });
      if (inNumpy(source.dtype) && inNumpy(to)) jobs.push({ ...job, by: 'numpy' });
    }
    for (const to of [...SMALL_FLOATS, 'float32']) jobs.push({ source, to, by: 'torch', scale: 1 / 255, bias: -0.485 });
  }
  expectCastsToMatch(jobs);
});

test('a million float32 patterns, with every rounding boundary, are cast as torch and numpy cast them', () => {
  const boundaries = new Uint32Array(Float32Array.from([0, 1 / 0, ...SMALL_FLOATS.flatMap(boundariesOf)]).buffer);
  const patterns = new Uint32Array(seeded(1).bytes(4 * 2 ** 20).buffer);
  expect(6 * boundaries.length).toBeLessThan(patterns.length);
  for (const [i, bits] of boundaries.entries()) {
    patterns.set(
      [bits - 1, bits, bits + 1].flatMap((near) => [near, near ^ 0x80000000]),
      6 * i,
    );
  }
  const source = tensor(new Float32Array(patterns.buffer));
  expectCastsToMatch([
    ...[...SMALL_FLOATS, 'float64', 'bool'].map((to) => ({ source, to, by: 'torch' })),
    { source, to: 'float16', by: 'numpy' },
    { source, to: 'float32', by: 'torch', scale: 1 / 3, bias: 0.1 },
  ]);
});

test('float64 is rounded once, as exact arithmetic rounds it', () => {
  const random = seeded(2);
  const ties32 = Array.from({ length: 20_000 }, () => (2 * random.int(0, 2 ** 24) + 1) * 2 ** random.int(-150, 104));
  const jobs = [...SMALL_FLOATS, 'float32'].map((to) => {
    const points = to === 'float32' ? ties32 : boundariesOf(to);
    const near = points.flatMap((point) => [point, -point * (1 + 2 ** -52), point * (1 - 2 ** -53)]);
    return { source: tensor(Float64Array.from([...near, 5e-324, 1.7e308, -1 / 0, Number.NaN, -0])), to, by: 'exact' };
  });
  expectCastsToMatch(jobs);
});

test('32 and 64-bit integers are cast as numpy casts them', () => {
  const random = seeded(3);
  const sources = ['int32', 'uint32', 'int64', 'uint64'].map((dtype) => random.tensor(dtype, [10_000]));
  const targets = REAL_DTYPES.filter(inNumpy);
  expectCastsToMatch(sources.flatMap((source) => targets.map((to) => ({ source, to, by: 'numpy', overflow: 'wrap' }))));
});

test('the checksum is that of xxhash at every short length and on large input', () => {
  const file = join(tempFolder(), 'bytes');
  const bytes = seeded(4).bytes(20_000_003);
  writeFileSync(file, bytes);
  const lengths = [...Array(2101).keys(), 32_768, 32_769, 65_536, 2 ** 24, bytes.length];
  const expected = JSON.parse(ask(['hash', file], lengths)).map(BigInt);
  expect(lengths.map((length) => xxh3(bytes.subarray(0, length)))).toEqual(expected);
  const inParts = lengths.map((length) => {
    const hash = new Xxh3();
    hash.update(bytes.subarray(0, length >> 2));
    hash.update(bytes.subarray(length >> 2, length));
    return hash.digest();
  });
  expect(inParts).toEqual(expected);
});

test('every short slice picks what numpy picks', () => {
  const bounds = [null, -7, -5, -4, -1, 0, 1, 3, 4, 5, 7];
  const steps = [null, 1, 2, 7, -1, -3];
  const cases = [0, 1, 5].flatMap((length) =>
    bounds.flatMap((start) => bounds.flatMap((stop) => steps.map((step) => [length, start, stop, step]))),
  );
  const ours = cases.map(([length, ...range]) => [
    ...contiguous(slice(Uint8Array.from(Array(length).keys()), [range])).data,
  ]);
  expect(ours).toEqual(JSON.parse(ask(['slice'], cases)));
});
