// How the kernels divide an instance's scratch space. Nothing in it outlives a call.
import { SCRATCH_START } from './instance.js';

const KIB = 1024;

/** The most that a tile takes in any of its forms while it is cast. */
export const CAST_TILE_BYTES = 128 * KIB;

export const COPY_WORK_PTR = SCRATCH_START;
export const CAST_WORK_PTR = COPY_WORK_PTR + 2 * KIB;
/**
 * Source bytes from outside the instance. The size leaves room to pad the lines of a 256 KiB tile.
 * A copy that needs none of the areas below takes them too.
 */
export const STAGE_PTR = CAST_WORK_PTR + 13 * KIB;
export const STAGE_BYTES = 304 * KIB;
/** A tile in C order. One that needs no room for its casts may run on over the next area. */
export const TILE_PTR = STAGE_PTR + STAGE_BYTES + 64;
/** Each cast reads one of these two and writes the other. */
export const EVEN_CAST_PTR = TILE_PTR + CAST_TILE_BYTES;
export const ODD_CAST_PTR = EVEN_CAST_PTR + CAST_TILE_BYTES;
/** A scale and a bias for each element of a tile. */
export const SCALES_PTR = ODD_CAST_PTR + CAST_TILE_BYTES;
export const BIASES_PTR = SCALES_PTR + CAST_TILE_BYTES;
