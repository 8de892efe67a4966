// The one memory of the image kernels. A recipe takes areas of it while it runs, and one that it reads takes more.
import { alignUp } from '../bytes.js';
import { fail } from '../errors.js';
import { PAGE_BYTES } from '../kernel/memory-map.js';
import { loadModule } from '../kernel/module.js';
import { compileImageKernels } from './compile.js';

/** What assembly/image/index.ts exports. */
interface ImageKernels {
  buildTable(
    tablePtr: number,
    entryBytes: number,
    weightsPtr: number,
    radius: number,
    from: number,
    to: number,
    first: number,
    count: number,
  ): void;
  resampleAcross(
    tablePtr: number,
    entryBytes: number,
    width: number,
    channels: number,
    srcPtr: number,
    rowBytes: number,
    rows: number,
    pairsPtr: number,
    dstPtr: number,
    dstPitch: number,
  ): void;
  resampleDown(entryPtr: number, srcPtr: number, pitch: number, dstPtr: number, rowBytes: number): void;
  premultiply(ptr: number, length: number, channels: number): void;
  unpremultiply(ptr: number, length: number, channels: number): void;
  normalizeChannel(srcPtr: number, channels: number, count: number, mean: number, std: number, dstPtr: number): void;
}

/** A resize of the largest image takes about 16 MiB. The system commits only the pages that are used. */
const MEMORY_BYTES = 32 * 2 ** 20;
/** The kernels work in whole vectors, so they pass the end of an area by up to this much. */
const SLACK_BYTES = 128;

/** The image kernels with their memory. */
export class Workspace {
  readonly kernels: ImageKernels;
  readonly bytes: Uint8Array;
  readonly words: Int32Array;
  readonly floats: Float32Array;
  /** The first page holds the module's constants. */
  #used = PAGE_BYTES;

  constructor() {
    const module = loadModule('image', compileImageKernels);
    let memory: WebAssembly.Memory;
    try {
      memory = new WebAssembly.Memory({ initial: MEMORY_BYTES / PAGE_BYTES, maximum: MEMORY_BYTES / PAGE_BYTES });
    } catch (cause) {
      fail('WASM_UNAVAILABLE', 'this runtime has no WASM memory left to give', cause);
    }
    this.kernels = new WebAssembly.Instance(module, { env: { memory } }).exports as unknown as ImageKernels;
    this.bytes = new Uint8Array(memory.buffer);
    this.words = new Int32Array(memory.buffer);
    this.floats = new Float32Array(memory.buffer);
  }

  /** The address of an area that lasts until the innermost `borrow` ends. */
  take(byteLength: number): number {
    const ptr = this.#used;
    this.#used += alignUp(byteLength + SLACK_BYTES, 64);
    if (this.#used > MEMORY_BYTES) {
      fail('LIMIT_EXCEEDED', 'these nested image recipes need over 32 MiB to work in; make an inner one contiguous()');
    }
    return ptr;
  }

  /** Runs `work`, and frees the areas that it took. */
  borrow(work: () => void): void {
    const used = this.#used;
    try {
      work();
    } finally {
      this.#used = used;
    }
  }
}

let kept: Workspace | undefined;

/** This thread's workspace, made on first use. */
export function workspace(): Workspace {
  kept ??= new Workspace();
  return kept;
}
