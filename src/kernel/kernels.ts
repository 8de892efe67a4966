/** What assembly/index.ts exports. A `Ptr` is a byte address in the instance's own memory. */
export interface Kernels {
  hashStart(statePtr: number): void;
  hashBlocks(statePtr: number, ptr: number, blocks: number): void;
  hashFinish(statePtr: number, ptr: number, length: number, total: number): bigint;
  checkTable(tablePtr: number, tableBytes: number, resultPtr: number): number;
}
