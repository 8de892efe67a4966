// The limits that the kernels check too. assembly/ imports this file, so it imports nothing. limits.ts has the rest.

export const MAX_MESSAGE_BYTES = 0x7fffffff;
export const MAX_RANK = 64;
export const MAX_ELEMENTS = 0x1fffffffffffff;
