/** Stands in for `disk.ts` where there is no file system. */
export const disk = undefined;
