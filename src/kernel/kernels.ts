/** What assembly/index.ts exports. A `Ptr` is a byte address in the instance's own memory. */
export interface Kernels {
  copyStrided(workPtr: number, rank: number, size: number, srcPtr: number, dstPtr: number): void;
  castDense(
    workPtr: number,
    from: number,
    to: number,
    rules: number,
    srcPtr: number,
    dstPtr: number,
    count: number,
    scale: number,
    bias: number,
    scalesPtr: number,
    biasesPtr: number,
  ): number;
  splitBytes(srcPtr: number, dstPtr: number, length: number): void;
  joinBytes(srcPtr: number, dstPtr: number, length: number): void;
  subtractRows(srcPtr: number, dstPtr: number, length: number, rowBytes: number): void;
  addRows(ptr: number, length: number, rowBytes: number): void;
  skewOf(ptr: number, length: number): number;
  isNoise(skew: number): number;
  compressFrame(srcPtr: number, length: number, framePtr: number): number;
  expandFrame(srcPtr: number, srcBytes: number, dstPtr: number, dstBytes: number): number;
  hashStart(statePtr: number): void;
  hashBlocks(statePtr: number, ptr: number, blocks: number): void;
  hashFinish(statePtr: number, ptr: number, length: number, total: number): bigint;
  writeFrame(messagePtr: number, tableBytes: number, payloadBytes: number): void;
  frameMessage(messagePtr: number, tableBytes: number, payloadBytes: number): void;
  isOwnFrame(messagePtr: number, tableBytes: number, payloadBytes: number): number;
  layTable(tablePtr: number, payloadPtr: number): number;
  checkTable(tablePtr: number, tableBytes: number, resultPtr: number): number;
}
