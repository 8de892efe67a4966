import { describeValue, fail, oneOf, wholeNumber, withContext } from '../errors.js';
import { pacer } from '../io/pace.js';
import { refuseUnknownOptions } from '../options.js';
import { castFloats, FLOAT_DTYPES, type FloatDType } from './cast-floats.js';
import { type Entry, entryAt, type Item, loadVerified, tensorsIn } from './model.js';
import { type FileInput, type Input, READ_OPTIONS, type WorkOptions, withInputs } from './open.js';
import type { Pipe } from './place.js';
import type { Format } from './registry.js';
import { mergeInputs, onlyEntry, pickFields } from './select.js';
import { type FileOutput, OUTPUT_OPTIONS, type OutputOptions, outputFormat, type Sink, writeItems } from './write.js';

export interface ConvertOptions extends WorkOptions, OutputOptions {
  /** Keeps only these names. `*` matches any text, and commas separate several. */
  only?: readonly string[];
  /** Takes only this batch or record. */
  index?: number;
  /** Stores every float tensor in this dtype. */
  cast?: FloatDType;
  /** Lets `cast` turn values that are too large into infinities or NaNs. */
  allowOverflow?: boolean;
  /** Leaves out `meta`, and a dataset's keys. */
  dropMeta?: boolean;
  /** Leaves out the values that cannot be read, which otherwise are an error. */
  dropSkipped?: boolean;
}

/** What a conversion wrote. */
export interface ConvertResult {
  format: string;
  /** Of batches or records. */
  count: number;
  tensorCount: number;
  /** What `dropSkipped` left out, with each name once. */
  skipped: { name: string; reason: string }[];
}

const CONVERT_OPTIONS = [
  ...READ_OPTIONS,
  ...OUTPUT_OPTIONS,
  ...(['onProgress', 'only', 'index', 'cast', 'allowOverflow', 'dropMeta', 'dropSkipped'] as const),
];

/** Checks a conversion's options before anything is read, and gives the format of its output. */
export function checkConversion(output: FileOutput | Sink, options: ConvertOptions): Format {
  const { only, index, cast, allowOverflow } = options;
  const format = outputFormat(output, options);
  if (only !== undefined && !(Array.isArray(only) && only.every((name) => typeof name === 'string'))) {
    fail('INVALID_ARGUMENT', `only must be an array of names; got ${describeValue(only)}`);
  }
  if (index !== undefined) wholeNumber('index', index);
  if (cast !== undefined) oneOf('cast', cast, FLOAT_DTYPES);
  if (allowOverflow && !cast) fail('INVALID_ARGUMENT', '`allowOverflow` applies only with `cast`');
  return format;
}

/** The entries that go to the output. */
async function* chosenEntries(
  inputs: Input[],
  format: Format,
  { index, dropMeta }: ConvertOptions,
): AsyncGenerator<Entry> {
  const [{ opened }] = inputs;
  if (inputs.length > 1) yield { load: () => mergeInputs(inputs, index, dropMeta) };
  else if (index !== undefined) yield await entryAt(opened, index);
  else {
    const entries = format.holds === 'batch' ? [await onlyEntry(opened, `${format.name} holds one`)] : opened.entries();
    if (!dropMeta) opened.refuseLoss?.();
    yield* entries;
  }
}

async function convertOpened(inputs: Input[], output: FileOutput | Sink, format: Format, options: ConvertOptions) {
  const { only, cast, allowOverflow = false, dropMeta, dropSkipped, signal } = options;
  const skipped = new Map<string, ConvertResult['skipped'][number]>();
  const counts = { count: 0, tensorCount: 0 };
  const change = (original: Item): Item => {
    let item = dropMeta ? { ...original, meta: undefined } : original;
    if (only) item = pickFields(item, only);
    if (dropSkipped) {
      for (const field of item.fields)
        if (field.kind === 'unread') skipped.set(field.name, { name: field.name, reason: field.reason });
      const fields = item.fields.filter(({ kind }) => kind !== 'unread');
      if (fields.length < item.fields.length) item = { ...item, fields, unnamed: false };
    }
    if (cast) item = castFloats(item, cast, allowOverflow);
    counts.count++;
    counts.tensorCount += tensorsIn(item.fields).length;
    return item;
  };

  const lone = inputs.length === 1 ? inputs[0] : undefined;
  /** What is being read or written, innermost first, to lead an error with. */
  let labels: (string | undefined)[] = [];
  async function* items(): AsyncGenerator<Item> {
    const pace = pacer(signal);
    labels = [lone?.label];
    for await (const entry of chosenEntries(inputs, format, options)) {
      const loaded = await loadVerified(entry);
      labels = [entry.label, lone?.label];
      const item = change(loaded);
      if (format.holds === 'batch') labels = [lone?.label];
      yield item;
      labels = [lone?.label];
      await pace();
    }
    labels = [];
  }
  const explain = (error: unknown): unknown =>
    labels.reduce((inner, label) => (label ? withContext(inner, label) : inner), error);
  const whole = lone && options.index === undefined ? { ...lone, change } : undefined;
  const { compress, values, overwrite } = options;
  await writeItems(output, format, items(), { compress, values, overwrite, signal, whole }, explain);
  // A dataset's writer copies plain bytes without showing them to `change`.
  const count = (format.holds === 'records' && whole?.opened.count) || counts.count;
  return { format: format.name, ...counts, count, skipped: [...skipped.values()] };
}

/** `convertFile` for the command line, which also has pipes to read and write. */
export async function convertSources(
  sources: readonly (FileInput | Pipe)[],
  output: FileOutput | Sink,
  options: ConvertOptions,
): Promise<ConvertResult> {
  const format = checkConversion(output, options);
  if (sources.length === 0) fail('INVALID_ARGUMENT', 'there is no input to convert');
  return withInputs(options, async (open) => {
    const inputs: Input[] = [];
    for (const source of sources) inputs.push(await open(source));
    return convertOpened(inputs, output, format, options);
  });
}

/**
 * Rewrites a file in another format, a block at a time where both formats allow it. Several inputs merge into one
 * batch. Whatever the output cannot hold is an error that names the option which drops it.
 * @example
 * await convertFile('weights.npz', 'weights.safetensors', { cast: 'float16' });
 */
export async function convertFile(
  from: FileInput | readonly FileInput[],
  to: FileOutput,
  options?: ConvertOptions,
): Promise<ConvertResult> {
  const sources = Array.isArray(from) ? from : [from as FileInput];
  return convertSources(sources, to, refuseUnknownOptions('convertFile', options, CONVERT_OPTIONS));
}
