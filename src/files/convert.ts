import { describeValue, fail, oneOf, wholeNumber, withContext } from '../errors.js';
import { pacer } from '../io/pace.js';
import { refuseUnknownOptions } from '../options.js';
import { castFloats, FLOAT_DTYPES, type FloatDType } from './cast-floats.js';
import { type Entry, entryAt, type Item, loadVerified, tensorsIn } from './model.js';
import { type FileInput, type Input, READ_OPTIONS, type WorkOptions, withInputs } from './open.js';
import type { Pipe } from './place.js';
import type { Format } from './registry.js';
import { mergeInputs, onlyEntry, pickFields } from './select.js';
import { stackSources } from './stack.js';
import {
  checkSwitches,
  type FileOutput,
  OUTPUT_OPTIONS,
  type OutputOptions,
  outputFormat,
  type Sink,
  writeItems,
} from './write.js';

export interface ConvertOptions extends WorkOptions, OutputOptions {
  /** Keeps only these names. `*` matches any text, and commas separate several. */
  only?: readonly string[];
  /** Takes only this batch or record. */
  index?: number;
  /** Joins all batches, records and inputs into one batch, along a new first axis. Their shapes must agree. */
  stack?: boolean;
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
  ...(['onProgress', 'only', 'index', 'stack', 'cast', 'allowOverflow', 'dropMeta', 'dropSkipped'] as const),
];

/** Checks a conversion's options before anything is read, and gives the format of its output. */
export function checkConversion(output: FileOutput | Sink, options: ConvertOptions): Format {
  const { only, index, cast, allowOverflow } = options;
  const format = outputFormat(output, options);
  if (only !== undefined && !(Array.isArray(only) && only.every((name) => typeof name === 'string'))) {
    fail('INVALID_ARGUMENT', `only must be an array of names; got ${describeValue(only)}`);
  }
  if (only?.length === 0) fail('INVALID_ARGUMENT', '`only` is empty, so nothing would be written');
  checkSwitches(options, ['overwrite', 'stack', 'allowOverflow', 'dropMeta', 'dropSkipped']);
  if (index !== undefined) wholeNumber('index', index);
  if (cast !== undefined) oneOf('cast', cast, FLOAT_DTYPES);
  if (allowOverflow && !cast) fail('INVALID_ARGUMENT', '`allowOverflow` applies only with `cast`');
  return format;
}

/** The entries that go to the output. */
async function* chosenEntries(inputs: Input[], format: Format, options: ConvertOptions): AsyncGenerator<Entry> {
  const { index, dropMeta } = options;
  const [{ opened }] = inputs;
  if (inputs.length > 1) yield { load: () => mergeInputs(inputs, index, dropMeta) };
  else if (index !== undefined) yield await entryAt(opened, index);
  else {
    const entries = format.holds === 'batch' ? [await onlyEntry(opened, `${format.name} holds one`)] : opened.entries();
    if (!dropMeta) opened.refuseLoss?.();
    yield* entries;
  }
}

/** The item without what the options leave out. Unread values that go are added to `skipped`. */
function narrowed(original: Item, { only, dropMeta, dropSkipped }: ConvertOptions, skipped: Map<string, string>): Item {
  const withMeta = dropMeta ? { ...original, meta: undefined } : original;
  const item = only ? pickFields(withMeta, only) : withMeta;
  const unread = dropSkipped ? item.fields.filter((field) => field.kind === 'unread') : [];
  for (const { name, reason } of unread) skipped.set(name, reason);
  if (unread.length === 0) return item;
  return { ...item, fields: item.fields.filter(({ kind }) => kind !== 'unread'), unnamed: false };
}

/** `convertFile` for the command line, which also has pipes to read and write. */
export async function convertSources(
  sources: readonly (FileInput | Pipe)[],
  output: FileOutput | Sink,
  options: ConvertOptions,
): Promise<ConvertResult> {
  const format = checkConversion(output, options);
  if (sources.length === 0) fail('INVALID_ARGUMENT', 'there is no input to convert');
  const { stack, index, cast, allowOverflow = false, compress, values, shardBytes, overwrite, signal } = options;
  const skipped = new Map<string, string>();
  const narrow = (item: Item): Item => narrowed(item, options, skipped);
  let [count, tensorCount] = [0, 0];
  const change = (original: Item): Item => {
    const item = stack ? original : narrow(original);
    count++;
    tensorCount += tensorsIn(item.fields).length;
    return cast ? castFloats(item, cast, allowOverflow) : item;
  };

  await withInputs(options, async (open) => {
    const inputs: Input[] = [];
    for (const source of stack ? [] : sources) inputs.push(await open(source));
    const stem = /([^/\\]+?)(\.[^./\\]*)?[/\\]?$/.exec(typeof output === 'string' ? output : '')?.[1] ?? 'value';
    const entries: Entry[] | AsyncIterable<Entry> = stack
      ? [{ load: () => stackSources(sources, open, { ...options, stem, narrow }) }]
      : chosenEntries(inputs, format, options);
    const lone = inputs.length === 1 ? inputs[0] : undefined;
    /** What is being read or written, innermost first, to lead an error with. */
    let labels: (string | undefined)[] = [];
    async function* items(): AsyncGenerator<Item> {
      const pace = pacer(signal);
      labels = [lone?.label];
      for await (const entry of entries) {
        const loaded = await loadVerified(entry);
        if (format.holds !== 'batch') labels = [entry.label, lone?.label];
        yield change(loaded);
        labels = [lone?.label];
        await pace();
      }
      labels = [];
    }
    const explain = (error: unknown): unknown =>
      labels.reduce((inner, label) => (label ? withContext(inner, label) : inner), error);
    const whole = lone && index === undefined ? { ...lone, change } : undefined;
    await writeItems(output, format, items(), { compress, values, shardBytes, overwrite, signal, whole }, explain);
    // A dataset's writer copies plain bytes without showing them to `change`.
    if (format.holds === 'records') count = whole?.opened.count ?? count;
  });
  const left = Array.from(skipped, ([name, reason]) => ({ name, reason }));
  return { format: format.name, count, tensorCount, skipped: left };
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
