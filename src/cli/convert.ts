import { type ConvertOptions, checkConversion, convertSources } from '../files/convert.js';
import { counted, printable } from '../files/text.js';
import { type Io, UsageError, write } from './io.js';
import { withSources } from './sources.js';

export type ConvertFlags = Omit<ConvertOptions, 'format' | 'overwrite'> & { to?: string; force?: boolean };

/** The `convert` command. */
export async function convert(
  inputs: string[],
  path: string,
  { to, force, ...flags }: ConvertFlags,
  io: Io,
): Promise<void> {
  const output = path === '-' ? (bytes: Uint8Array) => write(io.stdout, bytes) : path;
  const options = { ...flags, format: to, overwrite: force };
  let isDataset: boolean;
  try {
    isDataset = checkConversion(output, options).holds === 'records';
  } catch (error) {
    throw new UsageError((error as Error).message);
  }
  if (path === '-' && io.stdout.isTTY)
    throw new UsageError('standard output is a terminal; redirect it, or name a file');
  const { format, count, tensorCount, skipped } = await withSources(inputs, flags, io, (sources, reading) =>
    convertSources(sources, output, { ...options, ...reading }),
  );
  for (const { name, reason } of skipped) {
    await write(io.stderr, `warning: ${printable(`left out ${JSON.stringify(name)}: ${reason}`)}\n`);
  }
  if (path === '-') return;
  const unit = isDataset ? 'record' : count !== 1 && 'batch';
  const isValue = tensorCount === 0 && skipped.length === 0;
  const contents = unit ? counted(count, unit) : isValue ? 'a value' : counted(tensorCount, 'tensor');
  await write(io.stdout, `Wrote ${contents} to ${printable(path)} (${format})\n`);
}
