import { createReadStream, existsSync } from 'node:fs';
import { extname } from 'node:path';
import { dataFileOf } from '../dataset/location.js';
import { pacer } from '../dataset/pace.js';
import type { ValueEncoding } from '../dataset/values.js';
import { fail, quote } from '../errors.js';
import { writeAll, writeAtomically } from '../node/atomic.js';
import type { FloatDType, Format } from './formats.js';
import { type Io, UsageError, write } from './io.js';
import { at, type Entry, entryAt, type Item, loadChecked, tensorsIn } from './read/model.js';
import { type Source, type Sources, withSources } from './sources.js';
import { counted, printable } from './text.js';
import { castFloats } from './write/cast-floats.js';
import { rewriteDataset, writeDataset } from './write/dataset.js';
import { arrowParts, arrowRecord, ITEM_WRITERS, type Parts } from './write/files.js';
import { checkKeysAreIndices, mergeSources, onlyEntry, pickFields } from './write/select.js';
import { objectFilesIn, writeVolume } from './write/volume.js';

export interface ConvertFlags {
  to: Format;
  only?: string[];
  index?: number;
  cast?: FloatDType;
  allowOverflow?: boolean;
  dropMeta?: boolean;
  values?: ValueEncoding;
  compress?: boolean;
  force?: boolean;
}

/** Arrow's file form goes by these; any other name gets a stream. */
const FOOTER_EXTENSIONS = ['.arrow', '.feather'];
const HOLD_MANY: readonly Format[] = ['native', 'ray', 'lmdb'];

function checkUsage(inputs: string[], output: string, flags: ConvertFlags, io: Io): void {
  const format = flags.to;
  const faults = {
    'standard input can be read only once': inputs.indexOf('-') !== inputs.lastIndexOf('-'),
    '--values applies only to a dataset as output': flags.values && format !== 'lmdb',
    '--compress applies only to npz as output': flags.compress && format !== 'npz',
    '--allow-overflow applies only with --cast': flags.allowOverflow && !flags.cast,
    'a volume object is a folder, so it cannot go to standard output': output === '-' && format === 'volume',
    'standard output is a terminal; redirect it, or name a file': output === '-' && io.stdout.isTTY,
  };
  for (const [message, isFault] of Object.entries(faults)) if (isFault) throw new UsageError(message);
}

async function checkVacant(output: string, format: Format, force: boolean): Promise<void> {
  const file = format === 'lmdb' ? dataFileOf(output) : output;
  const isTaken = format === 'volume' ? (await objectFilesIn(output)).length > 0 : existsSync(file);
  if (isTaken && !force) fail('ALREADY_EXISTS', `${quote(file)} already exists; --force replaces it`);
}

/** One run of the command: it takes items from the inputs, changes them as the flags say, and counts them. */
class Conversion {
  itemCount = 0;
  tensorCount = 0;
  readonly #inputs: Source[];
  readonly #flags: ConvertFlags;
  readonly #io: Io;

  constructor(inputs: Source[], flags: ConvertFlags, io: Io) {
    this.#inputs = inputs;
    this.#flags = flags;
    this.#io = io;
  }

  async writeTo(output: string, sources: Sources): Promise<void> {
    const [format, { stdout, signal }] = [this.#flags.to, this.#io];
    if (format === 'volume') {
      for await (const _ of this.#each((item) => writeVolume(output, item, signal)));
    } else if (format === 'lmdb') {
      const path = output === '-' ? await sources.temporaryFile() : output;
      await this.#writeDataset(path);
      if (output === '-') for await (const chunk of createReadStream(path, { signal })) await write(stdout, chunk);
    } else if (output === '-') {
      for await (const parts of this.#parts(format, false)) for (const part of parts) await write(stdout, part);
    } else {
      const withFooter = FOOTER_EXTENSIONS.includes(extname(output).toLowerCase());
      await writeAtomically(output, { overwrite: this.#flags.force }, async (file) => {
        for await (const parts of this.#parts(format, withFooter)) await writeAll(file, parts);
        signal.throwIfAborted();
      });
    }
  }

  #writeDataset(path: string): Promise<void> {
    const { values, force, index } = this.#flags;
    const options = { values, overwrite: force, signal: this.#io.signal };
    const [{ label, opened }] = this.#inputs;
    const { dataset } = opened;
    if (!dataset || index !== undefined || this.#inputs.length > 1) {
      return writeDataset(path, (add) => this.#each(add), options);
    }
    return rewriteDataset(path, { dataset, label }, (item) => this.#change(item), options).then(() => {
      this.itemCount = dataset.length;
    });
  }

  async *#parts(format: Exclude<Format, 'volume' | 'lmdb'>, withFooter: boolean): Parts {
    const options = { withFooter, compress: Boolean(this.#flags.compress) };
    if (format === 'native' || format === 'ray') {
      return yield* arrowParts(
        this.#each((item) => arrowRecord(item, format)),
        options,
      );
    }
    for await (const parts of this.#each(async (item) => ITEM_WRITERS[format](item, options))) {
      const next = (): ReturnType<Parts['next']> => at(this.#label, () => parts.next());
      for (let step = await next(); !step.done; step = await next()) yield step.value;
    }
  }

  /** Names the input in errors, where there is one. */
  get #label(): string | undefined {
    return this.#inputs.length === 1 ? this.#inputs[0].label : undefined;
  }

  /** What `take` makes of each item. Its errors name the item. */
  async *#each<T>(take: (item: Item) => Promise<T>): AsyncGenerator<T> {
    const pace = pacer(this.#io.signal);
    const entries = this.#entries();
    for (;;) {
      const { done, value } = await at(this.#label, () => entries.next());
      if (done) return;
      yield await at(this.#label, () => at(value.label, async () => take(this.#change(await loadChecked(value)))));
      await pace();
    }
  }

  async *#entries(): AsyncGenerator<Entry, undefined> {
    const { index, dropMeta = false } = this.#flags;
    const [{ opened }] = this.#inputs;
    if (this.#inputs.length > 1) yield { load: () => mergeSources(this.#inputs, index, dropMeta) };
    else if (index !== undefined) yield await entryAt(opened, index);
    else {
      const many = HOLD_MANY.includes(this.#flags.to);
      const entries = many ? opened.entries() : [await onlyEntry(opened, `${this.#flags.to} holds one`)];
      if (opened.dataset && !dropMeta) checkKeysAreIndices(opened.dataset);
      yield* entries;
    }
  }

  #change(original: Item): Item {
    const { only, cast, allowOverflow = false, dropMeta } = this.#flags;
    let item = dropMeta ? { ...original, meta: undefined } : original;
    if (only) item = pickFields(item, only);
    if (cast) item = castFloats(item, cast, allowOverflow);
    this.itemCount++;
    this.tensorCount += tensorsIn(item.fields).length;
    return item;
  }
}

export async function convert(inputs: string[], output: string, flags: ConvertFlags, io: Io): Promise<void> {
  const format = flags.to;
  checkUsage(inputs, output, flags, io);
  if (output !== '-') await checkVacant(output, format, Boolean(flags.force));
  const { itemCount, tensorCount } = await withSources(io, async (sources) => {
    const opened: Source[] = [];
    for (const input of inputs) opened.push(await sources.open(input));
    const conversion = new Conversion(opened, flags, io);
    await conversion.writeTo(output, sources);
    return conversion;
  });
  if (output === '-') return;
  const unit = format === 'lmdb' ? 'record' : itemCount !== 1 && 'batch';
  const contents = unit ? counted(itemCount, unit) : tensorCount > 0 ? counted(tensorCount, 'tensor') : 'a value';
  await write(io.stdout, `Wrote ${contents} to ${printable(output)} (${format})\n`);
}
