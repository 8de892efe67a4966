// torch.save files: the fixtures, which test/interop/python/torch_peer.py made, and others that are put together here.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { zipSync } from 'fflate';
import { assemble, call, dict, int, ints, list, named, str, tuple } from './pickles.ts';
import { ROOT } from './root.ts';

export const torchPath = (name) => join(ROOT, 'test/fixtures/torch', name);
export const torchFixture = (name) => new Uint8Array(readFileSync(torchPath(name)));

/** A tensor in the words of torch_peer.py. */
export function describeTensor({ dtype, shape, data }) {
  const hash = createHash('sha256').update(new Uint8Array(data.buffer, data.byteOffset, data.byteLength));
  return `${dtype} [${shape.join(', ')}] ${hash.digest('hex').slice(0, 16)}`;
}

/** Each tensor within a value, described, under its dotted name. */
export function tensorsOf(value, name = undefined) {
  if (value?.dtype) return { [name ?? 'value']: describeTensor(value) };
  const members = Array.isArray(value) || typeof value?.get === 'function' ? [...value.entries()] : [];
  return Object.assign({}, ...members.map(([key, each]) => tensorsOf(each, name ? `${name}.${key}` : String(key))));
}

/** The persistent id of an int16 storage. */
export const storageId = (key, count, ...rest) => [
  tuple(str('storage'), named('torch.ShortStorage'), str(key), str('cpu'), int(count), ...rest),
  'Q',
];

export const tensorOn = (id, offset, shape, strides) =>
  call('torch._utils._rebuild_tensor_v2', id, int(offset), ints(...shape), ints(...strides), '\x89N');

const pickled = (...pieces) => assemble('\x80\x02', pieces, '.');

/** A zip with these pieces as its pickle, and these other members. */
export function torchZip(pieces, members) {
  const entries = Object.entries({ 'data.pkl': pickled(pieces), ...members });
  return zipSync(Object.fromEntries(entries.map(([name, bytes]) => [`a/${name}`, bytes])), { level: 0 });
}

/** The legacy layout. `storages` lists pairs of a key and an Int16Array. */
export const torchLegacy = (pieces, storages) =>
  Buffer.concat([
    pickled('\x8a\nl\xfc\x9cF\xf9 j\xa8P\x19'),
    pickled(int(1001)),
    pickled(dict(str('little_endian'), '\x88')),
    pickled(pieces),
    pickled(list(...storages.map(([key]) => str(key)))),
    ...storages.flatMap(([, data]) =>
      [BigInt64Array.of(BigInt(data.length)), data].map(({ buffer }) => Buffer.from(buffer)),
    ),
  ]);
