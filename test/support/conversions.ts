// Converts between every pair of formats with any runner of the command line, and reads the results with the library.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { encode } from 'tensorwire';
import { fromColumns, readArrow } from 'tensorwire/arrow';
import { openDataset } from 'tensorwire/dataset';
import { decodeEnvelope, decodeNpy, decodeNpz, decodePyarrow, decodeSafetensors } from 'tensorwire/formats';
import { folderVolume } from 'tensorwire/node';
import { readObject } from 'tensorwire/volume';
import { expect } from 'vitest';
import { decodePickle } from '../../src/pickle/index.js';
import { tagged } from './tagged.js';
import { tempFolder } from './temp.js';

const ofFile = (decode) => (path) => decode(readFileSync(path));

export const READERS = {
  native: ofFile((bytes) => readArrow(bytes)[0]),
  ray: ofFile((bytes) => readArrow(bytes)[0]),
  columns: ofFile(fromColumns),
  safetensors: ofFile(decodeSafetensors),
  npy: ofFile(decodeNpy),
  npz: ofFile(decodeNpz),
  envelope: ofFile(decodeEnvelope),
  pyarrow: ofFile(decodePyarrow),
  pickle: ofFile(decodePickle),
  volume: (path) => readObject(folderVolume(path)),
  lmdb(path) {
    const dataset = openDataset(path);
    const record = dataset.get(0);
    dataset.close();
    return record;
  },
};

export const FORMATS = Object.keys(READERS);

/** Every tensor in a tagged value, in order. */
export function tensorsOfTagged(value) {
  if (value?.$tensor) return [value.$tensor];
  const members = value?.$dict?.map(([, member]) => member) ?? (Array.isArray(value) ? value : []);
  return members.flatMap(tensorsOfTagged);
}

/** Takes `batch` to `format`, and from there to every format and back. `refusals` maps a format to its reason. */
export async function checkPairs(run, format, batch, refusals = {}) {
  const folder = tempFolder();
  const expected = tensorsOfTagged(tagged(batch));
  const convert = async (from, name, to) => {
    const { status, stderr } = await run(['convert', join(folder, from), join(folder, name), '--to', to]);
    expect(stderr, `${from} to ${name}`).toMatch(refusals[to] ?? /^$/);
    expect(status).toBe(refusals[to] ? 1 : 0);
    if (status !== 0) return false;
    const found = tagged(await READERS[to](join(folder, name)));
    expect(tensorsOfTagged(found), `${from} to ${name}`).toEqual(expected);
    if (expected.length > 1) expect(found.$dict.map(([key]) => key)).toEqual([...batch.keys()]);
    return true;
  };
  writeFileSync(join(folder, 'seed'), encode(batch).bytes);
  if (!(await convert('seed', 'first', format))) return;
  await Promise.all(
    FORMATS.map(async (other) => (await convert('first', other, other)) && convert(other, `back-${other}`, format)),
  );
}
