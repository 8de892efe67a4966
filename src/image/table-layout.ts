// The table of one axis has an entry for each result. assembly/ imports this file too, so it imports nothing.

/**
 * An entry starts with five words: the first pair of source pixels that it reads, the pair after its last, how many
 * bits its rough coefficients lack, the least that a rough sum can lack, and how much more it can lack.
 */
export const TABLE_ENTRY_HEAD_BYTES = 20;
/** Then, for each pair and for one pair of zeros: two high parts, two low parts and two rough ones, of 16 bits each. */
export const TAP_PAIR_BYTES = 12;
/** A coefficient is a weight times 2 to this power, as in Pillow. */
export const FRACTION_BITS = 22;
/** A coefficient does not fit the 16 bits of a dot product, so it is split here. */
export const LOW_BITS = 11;
