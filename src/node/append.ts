// Adds records to the Arrow stream in a file. Each is written over the end marker with a new one after it, so the file
// is a whole stream between any two.
import { constants } from 'node:fs';
import { type FileHandle, open, realpath, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { newBytes, startsWith } from '../bytes.js';
import { END_MARKER, SCHEMA_BYTES } from '../codec/layout.js';
import { streamEnd, streamStart } from '../codec/record.js';
import { fail, quote, withContext } from '../errors.js';
import { openSource } from '../io/byte-source.js';
import { type FileSource, totalLength } from '../io/source.js';
import { warnOnce } from '../options.js';
import { syncFolder, writeAll } from './atomic.js';
import { fill, versionOf } from './file-source.js';
import { ioError } from './io-error.js';
import { withLock } from './lock.js';
import { endOfBatches } from './stream-tail.js';

/** A writer that has waited this long makes sure that the lock and the file are still its own. */
const CONFIRM_MS = 1000;
const MOST_REMEMBERED_FILES = 1024;

/** Each file as our last append left it, so that a call for each batch does not read all the headers each time. */
const leftWhole = new Map<string, string>();

/** Writes one record, given in parts, which may be reused once it resolves. */
type AddRecord = (parts: Uint8Array[]) => Promise<void>;

function sourceOn(file: FileHandle, size: number): FileSource {
  return {
    async read({ offset = 0, length = 0 } = {}) {
      const bytes = newBytes(length);
      return { bytes: bytes.subarray(0, await fill(file, bytes, offset)), size };
    },
  };
}

/** The cut comes first, so that a kill never leaves bytes after an end marker. */
async function endStreamAt(file: FileHandle, offset: number): Promise<void> {
  await file.truncate(offset);
  await writeAll(file, offset === 0 ? [streamStart(), streamEnd()] : [streamEnd()], offset);
}

/** Makes the file a whole stream, and gives the offset of its end marker. */
async function repair(file: FileHandle, path: string, signal: AbortSignal | undefined, confirm: () => Promise<void>) {
  const stats = await file.stat({ bigint: true });
  const size = Number(stats.size);
  const source = await openSource(sourceOn(file, size), { signal }, {});
  const hasMarkerAt = async (at: number) => startsWith(await source.read(at, END_MARKER.length), END_MARKER);
  const last = size - END_MARKER.length;
  if (leftWhole.get(path) === versionOf(stats) && (await hasMarkerAt(last))) return last;
  const end = await endOfBatches(source).catch((error) => {
    throw withContext(error, `cannot append to ${quote(path)}, which is left as it was`);
  });
  if (await hasMarkerAt(end)) return end;
  await confirm();
  await endStreamAt(file, end);
  if (end === 0) await syncFolder(dirname(path));
  else if (size - end >= END_MARKER.length) {
    warnOnce(`tail ${path} ${end}`, () => `removed an unfinished batch of ${size - end} bytes from ${quote(path)}`);
  }
  return end || SCHEMA_BYTES;
}

/**
 * Opens or starts the stream at `path`, as its only writer, and has `write` add records to it. Those that were added
 * stay if `write` fails, and are on the disk when this resolves.
 */
export async function appendRecords(
  path: string,
  { overwrite, signal }: { overwrite?: boolean; signal?: AbortSignal },
  write: (add: AddRecord) => Promise<void>,
): Promise<void> {
  if (overwrite)
    fail('INVALID_ARGUMENT', 'append keeps the batches of a file, and overwrite drops them; pass only one');
  signal?.throwIfAborted();
  const refuse = (error: unknown): never => {
    throw ioError(error, (error as NodeJS.ErrnoException | undefined)?.path ?? path);
  };
  // Without O_NONBLOCK, opening a named pipe may wait.
  const file = await open(path, constants.O_RDWR | constants.O_CREAT | constants.O_NONBLOCK).catch(refuse);
  try {
    const opened = await file.stat({ bigint: true });
    if (!opened.isFile()) fail('INVALID_ARGUMENT', `${quote(path)} is a pipe or a device, not a file`);
    const target = await realpath(path);
    await withLock(target, async (confirmLock) => {
      let confirmedAt = 0;
      const confirm = async (): Promise<void> => {
        confirmedAt = Date.now();
        await confirmLock();
        const now = await stat(target, { bigint: true }).catch(() => undefined);
        if (now?.ino !== opened.ino) fail('CHANGED', `${quote(path)} was moved, removed or replaced during the append`);
      };
      let end = await repair(file, target, signal, confirm);
      const add: AddRecord = async (parts) => {
        if (Math.abs(Date.now() - confirmedAt) > CONFIRM_MS) await confirm();
        await writeAll(file, [...parts, streamEnd()], end).catch(async (error) => {
          // If this fails too, the next append does it.
          await endStreamAt(file, end).catch(() => {});
          throw error;
        });
        end += totalLength(parts);
      };
      await write((parts) => add(parts).catch(refuse));
      await file.sync();
      await confirm();
      const left = await file.stat({ bigint: true });
      if (Number(left.size) !== end + END_MARKER.length) fail('CHANGED', `another program wrote to ${quote(path)}`);
      if (leftWhole.size >= MOST_REMEMBERED_FILES) leftWhole.clear();
      leftWhole.set(target, versionOf(left));
    });
  } catch (error) {
    refuse(error);
  } finally {
    await file.close();
  }
}
