import { readFileSync } from 'node:fs';
import { decodeNpy, decodeNpz, decodeSafetensors } from 'tensorwire/formats';
import { expect } from 'vitest';
import { tagged } from './tagged.js';

export const FILE_DECODERS = { safetensors: decodeSafetensors, npy: decodeNpy, npz: decodeNpz };

const refused = expect.objectContaining({ name: 'TensorwireError' });

/** Checks a safetensors, npy or npz entry of a manifest. The optional ones hold dtypes that are not tensors. */
export function checkFileEntry({ file, format, expected, optional, metadata }) {
  const bytes = readFileSync(file);
  const decode = (options?) => FILE_DECODERS[format](bytes, options);
  if (expected.$refuse || optional) return expect(decode).toThrow(refused);
  if (format === 'npy') return expect(tagged(decode())).toEqual(expected);
  const members = expected.$dict.map(([name, value]) => [name, Array.isArray(value) ? value[0] : value]);
  const good = members.filter(([, value]) => !value.$refuse);
  if (good.length < members.length) expect(decode).toThrow(refused);
  const map = good.length < members.length ? decode({ names: good.map(([name]) => name) }) : decode();
  expect(tagged(map)).toEqual({ $dict: good });
  if (metadata) expect(tagged(map.meta)).toEqual(metadata);
}
