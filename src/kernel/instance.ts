import { alignUp } from '../bytes.js';
import { fail } from '../errors.js';
import type { Kernels } from './kernels.js';
import { PAGE_BYTES, SCRATCH_END, SCRATCH_ROOM_BYTES } from './memory-map.js';
import { kernelModule } from './module.js';

const instances = /* @__PURE__ */ new WeakMap<ArrayBufferLike, KernelInstance>();

/** Whatever the constructor throws means that there is no memory: Firefox throws the string "out of memory". */
function newMemory(pages: number, shared: boolean): WebAssembly.Memory {
  try {
    return new WebAssembly.Memory({ initial: pages, maximum: pages, shared });
  } catch (cause) {
    throw new RangeError('the runtime refused a WASM memory', { cause });
  }
}

/** One WASM memory with its own instance of the kernels. It never grows, so views on it never detach. */
export class KernelInstance {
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
    this.memory = newMemory(pages, shared);
    this.buffer = this.memory.buffer;
    this.shared = shared;
    this.kernels = new WebAssembly.Instance(module, { env: { memory: this.memory } }).exports as unknown as Kernels;
    this.bytes = new Uint8Array(this.buffer);
    this.words = new Uint32Array(this.buffer);
    instances.set(this.buffer, this);
  }
}

/** The instance of this thread whose memory that is, if any. Kernels reach such bytes where they lie. */
export function instanceOf(buffer: ArrayBufferLike): KernelInstance | undefined {
  return instances.get(buffer);
}

let kept: KernelInstance | undefined;

/**
 * The instance for work on bytes that lie outside WASM, with `roomBytes` free from SCRATCH_END on.
 * No view on it reaches a caller. One for an outsized offset table is not kept.
 */
export function scratchInstance(roomBytes = 0): KernelInstance {
  if (roomBytes > SCRATCH_ROOM_BYTES) return newScratchInstance(roomBytes);
  kept ??= newScratchInstance(SCRATCH_ROOM_BYTES);
  return kept;
}

function newScratchInstance(roomBytes: number): KernelInstance {
  try {
    return new KernelInstance(roomBytes, false);
  } catch (cause) {
    if (cause instanceof RangeError) fail('WASM_UNAVAILABLE', 'this runtime has no WASM memory left to give', cause);
    throw cause;
  }
}
