import { alignUp } from '../bytes.js';
import { fail } from '../errors.js';
import type { Kernels } from './kernels.js';
import { kernelModule } from './module.js';

const PAGE_BYTES = 65536;

/** Each memory holds the module's constants, then scratch space for the kernels, then room for messages. */
export const SCRATCH_START = PAGE_BYTES;
export const SCRATCH_END = 16 * PAGE_BYTES;

const machines = new WeakMap<ArrayBufferLike, Machine>();

/** One WASM memory with its own instance of the kernels. It never grows, so views on it never detach. */
export class Machine {
  readonly memory: WebAssembly.Memory;
  readonly buffer: ArrayBufferLike;
  readonly shared: boolean;
  readonly kernels: Kernels;
  readonly bytes: Uint8Array;
  readonly words: Uint32Array;

  /** Throws a RangeError when the runtime has no more memories to give. */
  constructor(roomBytes: number, shared: boolean) {
    const module = kernelModule(shared);
    const pages = alignUp(SCRATCH_END + roomBytes, PAGE_BYTES) / PAGE_BYTES;
    this.memory = new WebAssembly.Memory({ initial: pages, maximum: pages, shared });
    this.buffer = this.memory.buffer;
    this.shared = shared;
    this.kernels = new WebAssembly.Instance(module, { env: { memory: this.memory } }).exports as unknown as Kernels;
    this.bytes = new Uint8Array(this.buffer);
    this.words = new Uint32Array(this.buffer);
    machines.set(this.buffer, this);
  }
}

/** The machine of this thread whose memory that is, if any. Kernels reach such bytes where they lie. */
export function machineOf(buffer: ArrayBufferLike): Machine | undefined {
  return machines.get(buffer);
}

const WORKBENCH_ROOM = 7 * 2 ** 20;
let kept: Machine | undefined;

/**
 * The machine for work on bytes that lie outside WASM, with `roomBytes` free from SCRATCH_END on.
 * No view on it reaches a caller. One for an outsized offset table is not kept.
 */
export function workbench(roomBytes = 0): Machine {
  if (roomBytes > WORKBENCH_ROOM) return newWorkbench(roomBytes);
  kept ??= newWorkbench(WORKBENCH_ROOM);
  return kept;
}

function newWorkbench(roomBytes: number): Machine {
  try {
    return new Machine(roomBytes, false);
  } catch (cause) {
    if (cause instanceof RangeError) fail('WASM_UNAVAILABLE', 'this runtime has no WASM memory left to give', cause);
    throw cause;
  }
}
