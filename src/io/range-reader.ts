import { describeValue, fail, TensorwireError } from '../errors.js';
import { type FileSource, type FileState, scatter, totalLength } from './source.js';

/** Whether an error is one of ours with this code. */
export const hasCode = (error: unknown, code: TensorwireError['code']): error is TensorwireError =>
  error instanceof TensorwireError && error.code === code;

/** Gives undefined where the step fails with NOT_FOUND. */
export const unlessMissing = <T>(step: Promise<T>): Promise<T | undefined> =>
  step.catch((error) => (hasCode(error, 'NOT_FOUND') ? undefined : Promise.reject(error)));

/** Reads one version of a file: an answer that differs in size or version from an earlier one is CHANGED. */
export class RangeReader {
  size: number | undefined;
  #version: string | undefined;
  #answered = false;
  /** What was read ahead first, which is the file's head, and what was read ahead last. */
  readonly #windows: { offset: number; bytes: Uint8Array }[] = [];
  readonly #source: FileSource;
  #storedSize: number | undefined;
  readonly #onRead: ((byteCount: number) => void) | undefined;

  /** `storedSize` is the size that the file's writer recorded. `onRead` is told the length of each answer. */
  constructor(source: FileSource, storedSize?: number, onRead?: (byteCount: number) => void) {
    this.#onRead = onRead;
    this.#source = source;
    this.#storedSize = storedSize;
  }

  /** Holds the file to the size that its header states, now and in later answers. */
  expectSize(size: number): void {
    this.#storedSize = size;
    this.#checkSize(this.size);
  }

  /** Up to `length` bytes: fewer only where the file ends. They are the caller's to keep. */
  async upTo(offset: number, length: number, signal?: AbortSignal): Promise<Uint8Array> {
    const { bytes } = await this.#ask(() => this.#source.read({ offset, length, signal }), signal);
    if (!ArrayBuffer.isView(bytes))
      fail('INVALID_ARGUMENT', `read() must give { bytes }; its bytes are ${describeValue(bytes)}`);
    if (bytes.length > length) fail('IO', `asked for ${length} bytes at offset ${offset}, but got ${bytes.length}`);
    this.#onRead?.(bytes.length);
    return bytes;
  }

  /** Up to `ahead` bytes. They stay at hand for the next reads, so must not be changed. */
  async readAhead(offset: number, ahead: number, signal?: AbortSignal): Promise<Uint8Array> {
    const bytes = await this.upTo(offset, ahead, signal);
    this.#windows[Math.min(this.#windows.length, 1)] = { offset, bytes };
    return bytes;
  }

  /** Exactly `length` bytes of a header, which must not be changed. A request, if one is needed, takes `ahead`. */
  async peek(offset: number, length: number, ahead: number, signal?: AbortSignal): Promise<Uint8Array> {
    this.#checkEnd(offset, length, (this.size ?? Number.POSITIVE_INFINITY) - offset);
    const held = this.#held(offset, length);
    if (held) return held;
    const bytes = await (length > ahead ? this.upTo(offset, length, signal) : this.readAhead(offset, ahead, signal));
    this.#checkEnd(offset, length, bytes.length);
    return bytes.subarray(0, length);
  }

  /** Fills `targets` with the bytes from `offset` on. */
  async fill(offset: number, targets: readonly Uint8Array[], signal?: AbortSignal): Promise<void> {
    const length = totalLength(targets);
    const { readInto } = this.#source;
    const held = this.#held(offset, length);
    if (held || !readInto) {
      const bytes = held ?? (await this.upTo(offset, length, signal));
      this.#checkEnd(offset, length, bytes.length);
      scatter(bytes, targets);
    } else {
      const { bytesRead } = await this.#ask(() => readInto.call(this.#source, targets, { offset, signal }), signal);
      this.#checkEnd(offset, length, bytesRead);
      this.#onRead?.(bytesRead);
    }
  }

  #held(offset: number, length: number): Uint8Array | undefined {
    for (const window of this.#windows) {
      const start = offset - window.offset;
      if (start >= 0 && start + length <= window.bytes.length) return window.bytes.subarray(start, start + length);
    }
    return undefined;
  }

  #checkSize(size: number | undefined): void {
    const stored = this.#storedSize;
    if (size === undefined || stored === undefined || size === stored) return;
    fail(size < stored ? 'TRUNCATED' : 'BAD_DATA', `expected a file of ${stored} bytes, found ${size}`);
  }

  #checkEnd(offset: number, length: number, found: number): void {
    if (found >= length) return;
    fail('TRUNCATED', `the file ends early: expected ${length} bytes at offset ${offset}, found ${Math.max(found, 0)}`);
  }

  async #ask<T extends FileState>(request: () => Promise<T>, signal: AbortSignal | undefined): Promise<T> {
    signal?.throwIfAborted();
    let answer: T;
    try {
      answer = Object(await request());
    } catch (error) {
      if (this.#answered && hasCode(error, 'NOT_FOUND')) fail('CHANGED', 'the file went away between two reads');
      throw error;
    }
    signal?.throwIfAborted();
    this.#answered = true;
    const { size = this.size, version = this.#version } = answer;
    if (size !== (this.size ?? size) || version !== (this.#version ?? version)) {
      fail('CHANGED', 'the file changed between two reads');
    }
    this.#checkSize(size);
    this.size = size;
    this.#version = version;
    return answer;
  }
}
