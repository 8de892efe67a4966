// Writes the zip of torch.save. Its members are stored and aligned, so that torch can map them.
import { concatBytes, encodeUtf8 } from '../../bytes.js';
import { asTensor } from '../../kernel/as-tensor.js';
import { classifyPy, type PyInput } from '../../pickle/python-value.js';
import { torchPickle } from '../../pickle/torch-encode.js';
import type { Source } from '../../tensor/input.js';
import { bytesOf } from '../../tensor/raw.js';
import { type MemberWriter, ZipWriter } from '../zip-writer.js';

/** Takes the pickle, then each storage in the order of its key. Each call gives the next parts of the file. */
export class TorchWriter {
  readonly #zip = new ZipWriter();
  #storageCount = 0;

  start(pickle: readonly Uint8Array[]): Uint8Array[] {
    return [...this.#member('data.pkl')(pickle, true), ...this.#text('byteorder', 'little')];
  }

  nextStorage(): MemberWriter {
    return this.#member(`data/${this.#storageCount++}`);
  }

  /** There is no `.format_version`, which would promise torch's own padding to the byte. */
  finish(): Uint8Array[] {
    return [...this.#text('version', '3\n'), ...this.#zip.finish()];
  }

  #member(name: string): MemberWriter {
    return this.#zip.member(`archive/${name}`);
  }

  #text(name: string, text: string): Uint8Array[] {
    return this.#member(name)([encodeUtf8(text)], true);
  }
}

function sourceOf(value: unknown): Source | undefined {
  const sorted = classifyPy(value);
  return sorted.kind === 'tensor' ? sorted.source : undefined;
}

/** A torch.save file as parts to be written in order. Dense tensors are among them as views. */
export function torchParts(value: PyInput): Uint8Array[] {
  const { parts, tensors } = torchPickle(value, sourceOf);
  const writer = new TorchWriter();
  return [
    ...writer.start(parts),
    ...tensors.flatMap((source) => writer.nextStorage()([bytesOf(asTensor(source))], true)),
    ...writer.finish(),
  ];
}

/**
 * Writes a value as `torch.save` does, in a new buffer. `torch.load` takes it with `weights_only=True` and with
 * `mmap=True`. Tensors load as torch tensors, and one that occurs twice is stored once.
 *
 * @example
 * await writeFile('model.pt', encodeTorch({ model: { bias: Float32Array.of(0, 1) }, epoch: 3 }));
 */
export function encodeTorch(value: PyInput): Uint8Array<ArrayBuffer> {
  return concatBytes(torchParts(value));
}
