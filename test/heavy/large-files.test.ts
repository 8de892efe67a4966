import { appendFileSync, statSync, truncateSync } from 'node:fs';
import { decodeSafetensors, encodeSafetensors } from 'tensorwire/formats';
import { expect, test } from 'vitest';
import { layOutSafetensors } from '../../src/formats/safetensors.js';
import { workspace } from '../support/cli-files.js';
import { refusal } from '../support/errors.js';
import { residentBytes } from '../support/resident.js';
import { python } from '../support/tools.js';

test('a file past 4 GiB goes from safetensors to zip64 in little memory, and numpy reads it', () => {
  const { put, path } = workspace();
  const zeros = Array.from({ length: 130 }, (_, i) => [`zeros${i}`, { dtype: 'uint8', shape: [2 ** 25] }]);
  const { head } = layOutSafetensors([...zeros, ['last', { dtype: 'uint8', shape: [3] }]], undefined);
  const input = put('in', head);
  truncateSync(input, head.length + 130 * 2 ** 25);
  appendFileSync(input, Uint8Array.of(1, 2, 3));

  expect(residentBytes('convert', input, path('out.npz'))).toBeLessThan(400e6);
  expect(statSync(path('out.npz')).size).toBeGreaterThan(2 ** 32);
  expect(residentBytes('verify', path('out.npz'))).toBeLessThan(400e6);
  expect(residentBytes('diff', input, path('out.npz'))).toBeLessThan(400e6);
  expect(python('-c', ['import sys, numpy; print(numpy.load(sys.argv[1])["last"])', path('out.npz')])).toBe(
    '[1 2 3]\n',
  );
});

test('a safetensors file holds as many tensors as the limit, and no more', () => {
  const batch = new Map(Array.from({ length: 2 ** 20 }, (_, i) => [String(i), new Uint8Array(0)]));
  const file = encodeSafetensors(batch);
  expect(decodeSafetensors(file).size).toBe(2 ** 20);
  expect(() => encodeSafetensors(batch.set('more', new Uint8Array(0)))).toThrow(refusal('LIMIT_EXCEEDED', /tensors/));
  const header = `{"more":{"dtype":"U8","shape":[0],"data_offsets":[0,0]},${Buffer.from(file.subarray(9))}`;
  const longer = Buffer.concat([Buffer.from(BigUint64Array.of(BigInt(header.length)).buffer), Buffer.from(header)]);
  expect(() => decodeSafetensors(longer)).toThrow(refusal('LIMIT_EXCEEDED', /tensors/));
});
