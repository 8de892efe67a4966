// The limits that the kernels check too. assembly/ imports this file, so it imports nothing. limits.ts has the rest.

/** The size of one message. */
export const MAX_MESSAGE_BYTES = 0x7fffffff;
/** The axes of one tensor. */
export const MAX_RANK = 64;
/** The product of a shape's lengths other than zero. */
export const MAX_ELEMENTS = 0x1fffffffffffff;
