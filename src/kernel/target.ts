import type { DTypeInfo } from '../tensor/dtype.js';

export class Target {
  constructor(
    readonly bytes: Uint8Array,
    readonly info: DTypeInfo,
    readonly shape: readonly number[],
  ) {}
}
