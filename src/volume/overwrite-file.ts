// `.overwrite`: the marker of a write that replaces an object. It lists chunks that may be on the volume and that no
// `.meta` will account for. docs/volumes.md specifies it.
import { checkChunkCount } from '../io/grid.js';
import { checkShape } from '../tensor/shape.js';
import type { ChunkSet } from './chunk-set.js';
import { decodeMap, encodeMap } from './msgpack-map.js';

export const OVERWRITE_FILE = '.overwrite';
const VERSION = 1;

/** The id comes first, so that the start of the file tells whose it is. */
export function encodeOverwrite(id: Uint8Array, sets: readonly ChunkSet[]): Uint8Array {
  const chunks = sets.map(({ grid, stage }) => ({ grid, stage: stage ?? null }));
  return encodeMap(Object.entries({ version: VERSION, id, chunks }), OVERWRITE_FILE);
}

/** The chunks that the file lists. One that is missing or cannot be read lists none, and so blocks no write. */
export function parseOverwrite(bytes: Uint8Array | undefined): ChunkSet[] {
  try {
    const map = decodeMap(bytes ?? new Uint8Array(0), OVERWRITE_FILE);
    if (map.get('version') !== VERSION) return [];
    return (map.get('chunks') as { grid: unknown; stage: unknown }[]).flatMap(({ grid: given, stage }) => {
      const grid = checkShape(given);
      checkChunkCount(grid);
      if (stage === null) return { grid };
      return typeof stage === 'string' && /^[\da-f]{16}$/.test(stage) ? { grid, stage } : [];
    });
  } catch {
    return [];
  }
}
