// Chooses an output's format, and has that format write items to a path or a stream.
import { copyOf } from '../bytes.js';
import type { ValueEncoding } from '../dataset/values.js';
import { checkSignal, describeValue, fail, oneOf, quote, wholeNumber } from '../errors.js';
import { refuseExisting } from './fit.js';
import { loadDisk } from './load-disk.js';
import type { Item, Parts, WriteOptions } from './model.js';
import { FORMATS, type Format } from './registry.js';

/** Where tensors are written: a path, a `file:` URL, or a stream, which is closed at the end. */
export type FileOutput = string | URL | WritableStream<Uint8Array>;

/** Takes the next bytes of a file, and is done with them when it resolves. */
export type Sink = (bytes: Uint8Array) => Promise<void>;

/** What every function that writes a file takes. */
export interface OutputOptions {
  /** By default the path's extension chooses it. */
  format?: string;
  /** Replaces an existing output, once the new one is whole. */
  overwrite?: boolean;
  /** Compresses native batches or a dataset's native records, or deflates the members of an npz. */
  compress?: boolean;
  /** How a dataset stores its records. */
  values?: ValueEncoding;
  /** The most bytes of tensors in one shard, for an output named `NAME.safetensors.index.json`. 5 GB by default. */
  shardBytes?: number;
  signal?: AbortSignal;
}

/** The names in OutputOptions. */
export const OUTPUT_OPTIONS = ['format', 'overwrite', 'compress', 'values', 'shardBytes', 'signal'] as const;

/** Refuses a switch that is not a boolean, since the text "false" would turn it on, and these replace or drop data. */
export function checkSwitches<T>(options: T, names: readonly (keyof T & string)[]): void {
  for (const name of names) {
    const value = options[name] ?? false;
    if (typeof value !== 'boolean')
      fail('INVALID_ARGUMENT', `${name} must be true or false; got ${describeValue(value)}`);
  }
}

/** The path in lower case, without a closing slash. Empty for a stream. */
function endingOf(output: FileOutput | Sink): string {
  const path = output instanceof URL ? output.pathname : typeof output === 'string' ? output : '';
  return path.toLowerCase().replace(/[/\\]$/, '');
}

/** The format that an output gets. It refuses options that do not fit that format. */
export function outputFormat(output: FileOutput | Sink, options: OutputOptions): Format {
  const isPath = typeof output === 'string' || output instanceof URL;
  if (!isPath && typeof output !== 'function' && typeof output?.getWriter !== 'function') {
    fail('INVALID_ARGUMENT', `the output must be a path or a WritableStream; got ${describeValue(output)}`);
  }
  // First, because a URL may hold a secret, and the next messages would show it.
  if (isPath && /^(?!file:)\w\w+:\/\//.test(String(output)))
    fail('INVALID_ARGUMENT', 'the output must be a path, not a URL');
  const written = FORMATS.filter(({ extensions }) => extensions);
  const names = written.map(({ name }) => name) as [string, ...string[]];
  const subject = isPath ? quote(String(output)) : typeof output === 'function' ? 'standard output' : 'the stream';
  const format =
    (options.format === undefined ? undefined : written[names.indexOf(oneOf('format', options.format, names))]) ??
    written.find(({ extensions }) => extensions?.some((extension) => endingOf(output).endsWith(extension))) ??
    written.find((each) => options.values && each.options?.includes('values')) ??
    fail('INVALID_ARGUMENT', `name the format of ${subject} with \`format\`: ${names.join(', ')}`);
  for (const option of ['values', 'compress'] as const) {
    if (!options[option] || format.options?.includes(option)) continue;
    const takers = written.filter((each) => each.options?.includes(option)).map(({ name }) => name);
    fail(
      'INVALID_ARGUMENT',
      `\`${option}\` applies only to ${takers.join(', ').replace(/, (?=\w+$)/, ' or ')} as output`,
    );
  }
  if (options.shardBytes !== undefined) {
    wholeNumber('shardBytes', options.shardBytes, 1);
    if (!format.options?.includes('shardBytes'))
      fail('INVALID_ARGUMENT', '`shardBytes` applies only to an output named NAME.safetensors.index.json');
  }
  if (format.isFolder && !isPath)
    fail('INVALID_ARGUMENT', `a ${format.name} is a folder, so it cannot go to ${subject}`);
  checkSignal(options.signal);
  return format;
}

async function toStream(stream: WritableStream<Uint8Array>, write: (sink: Sink) => Promise<void>): Promise<void> {
  const writer = stream.getWriter();
  try {
    // A copy, since the stream's reader may keep a chunk, and a part may be a view on the caller's batch.
    await write((bytes) => writer.write(copyOf(bytes)));
    await writer.close();
  } catch (error) {
    await writer.abort(error).catch(() => {});
    throw error;
  }
}

/**
 * Writes items in a format. A file appears whole or not at all. `explain` is given each error of the format's writer,
 * to say which input caused it.
 */
export async function writeItems(
  output: FileOutput | Sink,
  format: Format,
  items: AsyncIterable<Item>,
  given: Omit<WriteOptions, 'extension'>,
  explain: (error: unknown) => unknown = (error) => error,
): Promise<void> {
  if (typeof output === 'object' && 'getWriter' in output) {
    if (given.append) fail('INVALID_ARGUMENT', '`append` applies only to a path, not to a stream');
    return toStream(output, (sink) => writeItems(sink, format, items, given, explain));
  }
  const { write, writePath, append } = await format.load();
  const options = { ...given, extension: /\.[^./\\]*$/.exec(endingOf(output))?.[0] ?? '' };
  const toPath = async (path: string) =>
    writePath?.(path, items, options).catch((error) => Promise.reject(explain(error)));
  async function* parts(): Parts {
    try {
      yield* write?.(items, options) ?? fail('UNSUPPORTED', `${format.name} cannot be written`);
    } catch (error) {
      throw explain(error);
    }
    options.signal?.throwIfAborted();
  }

  if (typeof output === 'function' && !writePath) {
    for await (const some of parts()) for (const part of some) await output(part);
    return;
  }
  const disk = await loadDisk();
  if (typeof output === 'function') {
    const { path, remove } = await disk.temporaryFile();
    try {
      await toPath(path);
      for await (const block of (await disk.openPath(path, { signal: options.signal })).blocks()) await output(block);
    } finally {
      await remove();
    }
    return;
  }
  const path = disk.checkPath('the output', output);
  if (options.append) {
    const refusal = `\`append\` applies only to native batches, as in .arrows; got the format ${format.name}`;
    return append?.(path, items, options) ?? fail('INVALID_ARGUMENT', refusal);
  }
  if (writePath) return toPath(path);
  if (!options.overwrite && disk.existsSync(path)) refuseExisting(path);
  await disk.writeAtomically(path, { overwrite: options.overwrite }, (file) => disk.writeParts(file, parts()));
}
