import type { Tensor } from '../../tensor/types.js';
import { openObject } from '../../volume/read-object.js';
import type { Volume } from '../../volume/volume.js';
import { joined, latestOnly } from './lazy-tensor.js';
import { type Opened, oneItem } from './model.js';
import { loneItem, pythonItem } from './python.js';

/** The files of an object. */
export const OBJECT_FILE = /^(\.meta|\d+(,\d+)*\.dat)$/;

export async function openVolume(volume: Volume, stem: string, signal?: AbortSignal): Promise<Opened> {
  const object = await openObject(volume, { signal });
  const info = object.info();
  const facts = { meta: Object.keys(info.meta).length > 0 ? info.meta : undefined, checksummed: info.checksums };
  if (!info.dtype) {
    return oneItem('volume', 'volume object', async () => ({
      ...pythonItem(await object.read({ exact: true }), stem),
      ...facts,
    }));
  }
  const { dtype, shape, nsplits } = info;
  const latest = latestOnly<Tensor>();
  let end = 0;
  // A row of chunks at a time, since only a whole chunk can be compared with its checksum.
  const parts = (nsplits[0] ?? [1]).map((rowCount) => {
    const slices: [number, number][] = shape.length > 0 ? [[end, end + rowCount]] : [];
    end += rowCount;
    return { rowCount, load: latest(() => object.read({ slices }) as Promise<Tensor>) };
  });
  const grid = nsplits.map(({ length }) => length);
  const description = `volume object${grid.some((count) => count > 1) ? ` in ${grid.join(' × ')} chunks` : ''}`;
  // No run of an empty tensor is ever asked for.
  const check = shape.includes(0) ? async () => void (await object.read({})) : undefined;
  return oneItem('volume', description, async () => ({
    ...loneItem(joined(dtype, shape, parts), stem),
    ...facts,
    check,
  }));
}
