// Where everything lies in a WASM memory: the module's constants, then scratch space, then room for messages.
// assembly/ imports this file too, so it holds only whole-number constants and imports nothing.

const KIB = 1024;
export const PAGE_BYTES = 64 * KIB;

/** The first page holds the module's constants. Scratch space follows it, and nothing there outlives a call. */
const SCRATCH_START = PAGE_BYTES;
/** The room starts here: a slab's messages, a channel's rings and messages, or the scratch instance's areas below. */
export const SCRATCH_END = 16 * PAGE_BYTES;

// Scratch space during a copy or a cast.

/** The most that a tile takes in any of its forms while it is cast. */
export const CAST_TILE_BYTES = 128 * KIB;
/** The strided copy's work area: its shuffle masks, one free axis, then the caller's axes. */
export const COPY_WORK_PTR = SCRATCH_START;
export const COPY_MASKS_BYTES = 256;
/** An axis is a count, a source stride and a target stride. */
const COPY_AXIS_BYTES = 12;
export const COPY_AXES_PTR = COPY_WORK_PTR + COPY_MASKS_BYTES + COPY_AXIS_BYTES;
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

// Scratch space while a tensor is compressed or expanded. The first four sizes are part of the format.

/** A compressed tensor is cut into segments of this size, so that all the work on one stays in the cache. */
export const SEGMENT_BYTES = 256 * KIB;
/** The most by which a frame may be longer than its plane. */
export const MOST_FRAME_GROWTH = 2 * KIB;
export const SHORTEST_ROW_BYTES = 16;
export const LONGEST_ROW_BYTES = 32 * KIB;
/** How far the Zstandard reader may read past its input, or write past its output. */
export const ZSTD_SLACK_BYTES = 256;
export const ZSTD_WORK_PTR = SCRATCH_START;
/** The gap before and after each segment holds the row above it, or what the coder wrote in vain. */
const SEGMENT_GAP_BYTES = 64 * KIB;
export const FIRST_SEGMENT_PTR = ZSTD_WORK_PTR + 192 * KIB + SEGMENT_GAP_BYTES;
export const SECOND_SEGMENT_PTR = FIRST_SEGMENT_PTR + SEGMENT_BYTES + SEGMENT_GAP_BYTES;

// Scratch space during a checksum: XXH3's accumulators, the last stripe that it took in, then the input.

export const HASH_STATE_BYTES = 64;
export const HASH_STRIPE_BYTES = 64;
export const HASH_BLOCK_BYTES = 1024;
export const HASH_STATE_PTR = SCRATCH_START;
export const HASH_INPUT_PTR = HASH_STATE_PTR + HASH_STATE_BYTES + HASH_STRIPE_BYTES;

// Scratch space while a message is framed.

/** The bytes before the offset table, for a message that lies outside the instance. */
export const FRAME_PTR = SCRATCH_START;

// The room of the scratch instance, which a copy or a checksum leaves alone.

export const SCRATCH_ROOM_BYTES = 7 * KIB * KIB;
/** What the check of an offset table found. */
export const TABLE_RESULT_PTR = SCRATCH_END;
/** A copy of one message up to its payload. It lasts until the next message is read or laid out there. */
export const HEAD_PTR = TABLE_RESULT_PTR + 64;
/** The Zstandard writer's code for every two bytes, at the far end of the room. */
export const ZSTD_PAIRS_PTR = SCRATCH_END + SCRATCH_ROOM_BYTES - 512 * KIB;
