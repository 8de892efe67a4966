/** What assembly/index.ts exports. A `Ptr` is a byte address in the instance's own memory. */
export interface Kernels {
  checkTable(tablePtr: number, tableBytes: number, resultPtr: number): number;
}
