import { memoryVolume } from 'tensorwire/volume';
import { onTestFinished } from 'vitest';
import { DTYPES } from '../support/random.js';
import { rangeServer } from '../support/range-server.js';

export const bytes = (...values) => Uint8Array.from(values);
export const product = (lengths) => lengths.reduce((count, length) => count * length, 1);

/** An int32 tensor whose elements count up from `first`. */
export const counting = (shape, first = 0) => ({
  dtype: 'int32',
  shape,
  data: new Int32Array(product(shape)).map((_, index) => first + index),
});

/** The indices that Python's `range(length)[start:stop:step]` holds. */
function indices(length, slice) {
  const [start, stop, given] = slice ?? [];
  const step = given ?? 1;
  const wrap = (index) => (index < 0 ? index + length : index);
  const picked = [];
  if (step > 0)
    for (let i = Math.max(wrap(start ?? 0), 0); i < Math.min(wrap(stop ?? length), length); i += step) picked.push(i);
  else {
    const end = stop == null ? -1 : Math.max(wrap(stop), -1);
    for (let i = Math.min(wrap(start ?? length), length - 1); i > end; i += step) picked.push(i);
  }
  return picked;
}

/** A slice, element by element. */
export function referenceSlice({ dtype, shape, data }, slices) {
  const [array, size] = DTYPES[dtype];
  const picks = shape.map((length, axis) => indices(length, slices[axis]));
  const places = picks.reduce(
    (outer, pick, axis) => outer.flatMap((place) => pick.map((i) => place * shape[axis] + i)),
    [0],
  );
  const source = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  const result = new Uint8Array(places.length * size);
  for (const [at, place] of places.entries()) result.set(source.subarray(place * size, (place + 1) * size), at * size);
  return { dtype, shape: picks.map(({ length }) => length), data: new array(result.buffer) };
}

export function randomSlices(random, shape) {
  const bound = (length) => (random.int(0, 2) === 0 ? null : random.int(-length - 1, length + 1));
  return shape.slice(0, random.int(Math.min(1, shape.length), shape.length)).map((length) => {
    if (random.int(0, 3) === 0) return null;
    const step = random.pick([1, 1, 1, 2, 3, 7, -1, -1, -2, -5]);
    const start = random.int(0, Math.max(0, length - 1));
    // Mostly a range that holds something.
    if (random.int(0, 4) > 0) return [start, step > 0 ? random.int(start + 1, length + 1) : null, step];
    return [bound(length), bound(length), step];
  });
}

/** A volume that tells `before(verb, name, options)` of each call, which may throw or wait. It has no `readInto`. */
export function watched(volume, before) {
  const method =
    (verb) =>
    async (name, ...rest) => {
      await before(verb, name, rest.at(-1));
      return volume[verb](name, ...rest);
    };
  return { read: method('read'), write: method('write'), delete: method('delete') };
}

/** A memory volume with `names`, the set of the files on it. */
export function listedVolume() {
  const volume = memoryVolume();
  const names = new Set();
  return {
    ...volume,
    names,
    async write(name, parts, options) {
      await volume.write(name, parts, options);
      names.add(name);
    },
    async delete(name, options) {
      await volume.delete(name, options);
      names.delete(name);
    },
  };
}

export async function volumeOf(files) {
  const volume = listedVolume();
  for (const [name, parts] of Object.entries(files)) await volume.write(name, [parts].flat());
  return volume;
}

export async function rewrite(volume, name, change) {
  const { bytes: old } = await volume.read(name);
  await volume.write(name, [change(old) ?? old], { overwrite: true });
}

export const flipping =
  (offset, mask = 1) =>
  (file) => {
    file[offset < 0 ? file.length + offset : offset] ^= mask;
  };

/** A range server that stops when the current test ends. */
export async function serve(files, options = {}) {
  const server = await rangeServer(files, options);
  onTestFinished(server.close);
  return server;
}

/** fetch as a page of another origin sees it, where the server exposes no headers. */
export async function corsFetch(url, init) {
  const response = await fetch(url, init);
  const shown = [...response.headers].filter(([name]) => /^(content-length|content-type|last-modified)$/.test(name));
  return new Response(response.body, { status: response.status, headers: shown });
}
