import { pacer } from '../io/pace.js';
import { refuseUnknownOptions } from '../options.js';
import { blocksOf } from './lazy-tensor.js';
import { loadVerified, type Opened, tensorsIn, withLabel } from './model.js';
import { type FileInput, READ_OPTIONS, type WorkOptions, withInputs } from './open.js';
import type { Pipe } from './place.js';

export interface VerifyOptions extends WorkOptions {}

/** What a sound file was found to hold. */
export interface VerifyResult {
  format: string;
  /** For people, such as "LMDB dataset". */
  description: string;
  /** What `count` counts, where the file holds a run of them. */
  unit: 'batch' | 'record' | undefined;
  count: number;
  tensorCount: number;
  /** The batches or records whose values a checksum vouches for. */
  checksummedCount: number;
  /** Values of types that cannot be read, and so were not checked. */
  skippedCount: number;
  /** A dataset's records that are plain bytes. */
  rawCount: number;
}

async function readThrough(opened: Opened, signal: AbortSignal | undefined): Promise<VerifyResult> {
  const found = { count: 0, tensorCount: 0, checksummedCount: 0, skippedCount: 0, rawCount: 0 };
  const pace = pacer(signal);
  let firstRaw: string | undefined;
  for await (const entry of opened.entries()) {
    const { fields, checksummed, encoding } = await loadVerified(entry);
    const tensors = tensorsIn(fields);
    // Reading a tensor is what inflates it, and what checks the sums of zip members and of chunks.
    await withLabel(entry.label, async () => {
      for (const tensor of tensors) for await (const _ of blocksOf(tensor));
    });
    found.count++;
    found.tensorCount += tensors.length;
    found.skippedCount += fields.filter(({ kind }) => kind === 'unread').length;
    if (checksummed) found.checksummedCount++;
    if (encoding === 'raw' && found.rawCount++ === 0) firstRaw = entry.label;
    await pace();
  }
  await opened.verifyRest?.({ ...found, firstRaw });
  return { format: opened.format, description: opened.description, unit: opened.unit, ...found };
}

/** `verifyFile` for the command line, which also has a pipe to read. */
export function verifySource(source: FileInput | Pipe, options: VerifyOptions): Promise<VerifyResult> {
  return withInputs(options, async (open) => {
    const { label, opened } = await open(source);
    return withLabel(label, () => readThrough(opened, options.signal));
  });
}

/**
 * Reads a whole file, in any format, and checks its structure and its checksums. It rejects at the first damage, with
 * an error that says where that is.
 * @example
 * const { count, checksummedCount } = await verifyFile('train.lmdb');
 */
export async function verifyFile(source: FileInput, options?: VerifyOptions): Promise<VerifyResult> {
  return verifySource(source, refuseUnknownOptions('verifyFile', options, [...READ_OPTIONS, 'onProgress']));
}
