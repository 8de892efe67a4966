import { readEnvelope } from '../../formats/envelope.js';
import type { Tensor } from '../../tensor/types.js';
import { hasCode } from '../../volume/range-reader.js';
import { readObject, statObject } from '../../volume/read-object.js';
import type { Volume } from '../../volume/volume.js';
import { joined, latestOnly } from './lazy-tensor.js';
import { type Item, type Opened, oneItem } from './model.js';
import { loneItem, pythonItem } from './python.js';

/** The files of an object. */
export const OBJECT_FILE = /^(\.meta|\d+(,\d+)*\.dat)$/;

/** `readObject` makes every check, but does not tell Python's floats and tuples from its ints and lists. */
async function valueItem(volume: Volume, stem: string, signal?: AbortSignal): Promise<Item> {
  await readObject(volume, { signal });
  const { bytes } = await volume
    .read('0,0.dat', { signal })
    .catch((error) => (hasCode(error, 'NOT_FOUND') ? volume.read('0.dat', { signal }) : Promise.reject(error)));
  return pythonItem(readEnvelope(bytes, { exact: true }), stem);
}

export async function openVolume(volume: Volume, stem: string, signal?: AbortSignal): Promise<Opened> {
  const info = await statObject(volume, { signal });
  const facts = { meta: Object.keys(info.meta).length > 0 ? info.meta : undefined, checksummed: info.checksums };
  if (!info.dtype) {
    return oneItem('volume', 'volume object', async () => ({ ...(await valueItem(volume, stem, signal)), ...facts }));
  }
  const { dtype, shape, nsplits } = info;
  const latest = latestOnly<Tensor>();
  let end = 0;
  // A row of chunks at a time, since only a whole chunk can be compared with its checksum.
  const parts = (nsplits[0] ?? [1]).map((rowCount) => {
    const slices: [number, number][] = shape.length > 0 ? [[end, end + rowCount]] : [];
    end += rowCount;
    return { rowCount, load: latest(() => readObject(volume, { slices, signal })) };
  });
  const grid = nsplits.map(({ length }) => length);
  const description = `volume object${grid.some((count) => count > 1) ? ` in ${grid.join(' × ')} chunks` : ''}`;
  return oneItem('volume', description, async () => ({ ...loneItem(joined(dtype, shape, parts), stem), ...facts }));
}
