// Turns an annotation file and folders of images and masks into a dataset. One pass checks it all, a second writes.

import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { describeValue, type ErrorCode, fail, oneOf, quote, TensorwireError, withContext } from '../errors.js';
import { pacer } from '../io/pace.js';
import { checkTransfer, type Progress } from '../io/source.js';
import { checkLimit } from '../limits.js';
import { ioFailure } from '../node/io-error.js';
import { checkPath } from '../node/path.js';
import { warnUnknownOptions } from '../options.js';
import { readAnnotations } from './annotations.js';
import { createDataset, type DatasetWriter } from './create.js';
import { InputFolder } from './input-folder.js';
import { dataFileOf } from './location.js';
import { readSample, type Sample } from './sample.js';
import { SyncFile } from './sync-file.js';
import { ENCODINGS, encodeValue, type ValueEncoding } from './values.js';

export interface FolderToLmdbOptions {
  /** The annotation file, despite the name: a JSON array, or JSON Lines. */
  jsonDir: string | URL;
  /** This and the next two default to `refcoco+`. */
  imgDir?: string | URL;
  maskDir?: string | URL;
  outputDir?: string | URL;
  /** Names the output, `<split>.lmdb`. The default is the annotation file's name up to its first dot. */
  split?: string;
  values?: ValueEncoding;
  overwrite?: boolean;
  /** Allows symbolic links to lead out of the image and mask folders. */
  followLinks?: boolean;
  signal?: AbortSignal;
  /** Counts the records written. */
  onProgress?: (progress: Progress) => void;
}

export interface FolderToLmdbResult {
  path: string;
  length: number;
  /** Oddities that did not stop the conversion. */
  warnings: string[];
}

interface Inputs {
  jsonPath: string;
  json: SyncFile;
  images: InputFolder;
  masks: InputFolder;
}

const DEFAULT_FOLDER = 'refcoco+';
const RECORDS_SHOWN = 50;
// biome-ignore format: the folders, then the rest
const OPTIONS = [
  'jsonDir', 'imgDir', 'maskDir', 'outputDir',
  'split', 'values', 'overwrite', 'followLinks', 'signal', 'onProgress',
] as const;

function outputName(jsonPath: string, split: unknown): string {
  if (split === undefined) {
    const stem = basename(jsonPath).split('.')[0];
    return stem || fail('INVALID_ARGUMENT', `${quote(jsonPath)} gives the dataset no name; give a split`);
  }
  if (typeof split === 'string' && /^[^/\\\0]+$/.test(split)) return split;
  return fail('INVALID_ARGUMENT', `split must be a name, with no slash; got ${describeValue(split)}`);
}

function* samples({ json, jsonPath }: Inputs): Generator<Sample, void> {
  try {
    for (const item of readAnnotations(json)) yield readSample(item);
  } catch (error) {
    throw withContext(error, quote(jsonPath));
  }
}

/** Everything wrong with one record: its fields, its files, and what its encoding cannot hold. */
function faultsOf(sample: Sample, { images, masks }: Inputs, values: ValueEncoding): [ErrorCode, string][] {
  const faults = sample.problems.map((problem): [ErrorCode, string] => ['BAD_DATA', problem]);
  const attempt = (subject: string, check: () => void): void => {
    try {
      check();
    } catch (error) {
      if (!(error instanceof TensorwireError)) throw error;
      faults.push([error.code, `${subject}: ${error.message}`]);
    }
  };
  const { imageName, maskNames, fields } = sample;
  if (imageName !== undefined) attempt('image', () => images.check(imageName));
  if (maskNames) attempt('mask', () => masks.check(masks.choose(maskNames)));
  // Only `cat` may be a container, which may be nested deeper than an encoding allows.
  if (sample.problems.length === 0 && typeof fields.cat === 'object') {
    attempt('cat', () => encodeValue({ cat: fields.cat }, values, () => {}));
  }
  return faults;
}

async function checkRecords(inputs: Inputs, values: ValueEncoding, signal: AbortSignal | undefined) {
  const pace = pacer(signal);
  const lines: string[] = [];
  const miscounted = { count: 0, first: 0 };
  let length = 0;
  let faulty = 0;
  let code: ErrorCode = 'NOT_FOUND';
  for (const sample of samples(inputs)) {
    if (sample.imageName !== undefined) inputs.images.root();
    if (sample.maskNames) inputs.masks.root();
    const faults = faultsOf(sample, inputs, values);
    if (faults.some(([own]) => own !== 'NOT_FOUND')) code = 'BAD_DATA';
    if (faults.length > 0 && faulty++ < RECORDS_SHOWN) {
      lines.push(`record ${length}: ${faults.map(([, message]) => message).join('; ')}`);
    }
    if (sample.isMiscounted && miscounted.count++ === 0) miscounted.first = length;
    checkLimit('datasetRecords', ++length, 'the number of records');
    await pace();
  }
  if (faulty > RECORDS_SHOWN) lines.push(`and ${faulty - RECORDS_SHOWN} more`);
  if (faulty > 0) {
    const summary = `${quote(inputs.jsonPath)}: ${faulty} of ${length} records cannot be used, so nothing was written`;
    fail(code, [summary, ...lines].join('\n  '));
  }
  const where = `in ${miscounted.count} of ${length} records, first in record ${miscounted.first}`;
  return { length, warnings: miscounted.count > 0 ? [`sentences_num is not the number of sentences ${where}`] : [] };
}

async function writeRecords(inputs: Inputs, writer: DatasetWriter, total: number, onRecord: () => void): Promise<void> {
  const { images, masks } = inputs;
  const changed = (): never => fail('CHANGED', `${quote(inputs.jsonPath)} changed while it was being read`);
  for (const { imageName, maskNames, fields, problems } of samples(inputs)) {
    if (imageName === undefined || !maskNames || problems.length > 0) return changed();
    await writer.add({ img: images.read(imageName), mask: masks.read(masks.choose(maskNames)), ...fields });
    onRecord();
  }
  if (writer.length !== total) changed();
}

/**
 * Writes `<outputDir>/<split>.lmdb`, with records of `img`, `mask`, `cat`, `seg_id`, `img_name`, `num_sents` and
 * `sents`. Missing files and bad fields are reported together, before anything is written.
 *
 * @example
 * const { path, length } = await folderToLmdb({ jsonDir: 'train.json', imgDir: 'images', maskDir: 'masks' });
 */
export async function folderToLmdb(options: FolderToLmdbOptions): Promise<FolderToLmdbResult> {
  const jsonPath = checkPath('jsonDir', options?.jsonDir);
  warnUnknownOptions('folderToLmdb', options, OPTIONS, { force: 'did you mean "overwrite"?' });
  const { overwrite, followLinks = false, onProgress, signal } = options;
  checkTransfer(options);
  const [imgDir, maskDir, outputDir] = (['imgDir', 'maskDir', 'outputDir'] as const).map((name) =>
    checkPath(name, options[name] ?? DEFAULT_FOLDER),
  );
  const values = oneOf('values', options.values, ENCODINGS);
  const path = join(outputDir, `${outputName(jsonPath, options.split)}.lmdb`);
  signal?.throwIfAborted();
  // Creating the dataset checks this again, but only after every record was checked.
  if (!overwrite && existsSync(dataFileOf(path))) {
    fail('ALREADY_EXISTS', `${quote(path)} already exists; replace it with --force (overwrite)`);
  }
  const json = new SyncFile(jsonPath);
  try {
    const images = new InputFolder(imgDir, 'image', followLinks);
    const inputs = { jsonPath, json, images, masks: new InputFolder(maskDir, 'mask', followLinks) };
    const { length: total, warnings } = await checkRecords(inputs, values, signal);
    await mkdir(outputDir, { recursive: true }).catch(ioFailure(outputDir));
    const writer = await createDataset(path, { values, overwrite, signal });
    try {
      await writeRecords(inputs, writer, total, () => onProgress?.({ done: writer.length, total }));
      await writer.finish();
    } finally {
      await writer.abort();
    }
    return { path, length: total, warnings };
  } finally {
    json.close();
  }
}
