// The table of one axis has an entry for each result. assembly/ imports this file too, so it imports nothing.

/** An entry starts with two words: the first pair of source pixels that it reads, and the pair after its last. */
export const TABLE_ENTRY_HEAD_BYTES = 8;
/** Then, for each pair, the high parts of its two coefficients and their low parts, in 16 bits each. */
export const TAP_PAIR_BYTES = 8;
/** A coefficient is a weight times 2 to this power, as in Pillow. */
export const FRACTION_BITS = 22;
/** A coefficient does not fit the 16 bits of a dot product, so it is split here. */
export const LOW_BITS = 11;
