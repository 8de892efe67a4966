// Turns what the user typed into an open file.
import { createReadStream, existsSync } from 'node:fs';
import { mkdtemp, readdir, rm, stat, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, dirname, join, parse, resolve } from 'node:path';
import { addAbortSignal, type Readable } from 'node:stream';
import { SyncFile } from '../dataset/sync-file.js';
import { fail, quote } from '../errors.js';
import { describeUrl } from '../io/remote.js';
import type { SyncSource } from '../io/sync-source.js';
import { fileSource } from '../node/file-source.js';
import { folderVolume } from '../node/folder-volume.js';
import { ioError } from '../node/io-error.js';
import { httpVolume } from '../volume/http-volume.js';
import type { Volume } from '../volume/volume.js';
import { type Io, UsageError } from './io.js';
import { pipeInput } from './pipe-input.js';
import { type OnProgress, withProgress } from './progress.js';
import { type Input, rangedInput, rangesOf } from './read/input.js';
import { at, type Opened } from './read/model.js';
import { isPackedStream, openInput } from './read/open.js';
import { OBJECT_FILE, openVolume } from './read/volume.js';

/** `name` is the last part of the path. */
type Place = { name: string } & ({ input: Input; volume?: undefined } | { volume: Volume; input?: undefined });

export type Source = Place & {
  /** Names it in errors. */
  label: string;
  opened: Opened;
};

function parseUrl(text: string): URL | undefined {
  if (!/^[a-z][a-z\d+]+:\/\//i.test(text)) return undefined;
  if (/^https?:/i.test(text) && URL.canParse(text)) return new URL(text);
  throw new UsageError('a URL must be a valid http or https URL');
}

/** The inputs of one command. It counts the bytes that are read from them, and clears up after them. */
export class Sources {
  readonly #io: Io;
  readonly #onProgress: OnProgress;
  readonly #closers: (() => unknown)[] = [];
  #done = 0;
  #total = 0;

  constructor(io: Io, onProgress: OnProgress) {
    this.#io = io;
    this.#onProgress = onProgress;
  }

  /** With `onePass`, batches from a pipe are taken as they come. All else from a pipe is kept in a temporary file. */
  async open(argument: string, { onePass = true } = {}): Promise<Source> {
    const url = parseUrl(argument);
    const label = argument === '-' ? 'standard input' : url ? describeUrl(url) : quote(argument);
    const place = await (url ? this.#locateUrl(url) : this.#locatePath(argument, onePass));
    const stem = parse(place.name).name;
    const { input, volume } = place;
    const opened = await at(label, () => (input ? openInput(input, stem) : openVolume(volume, stem, this.#io.signal)));
    return { ...place, label, opened };
  }

  /** A path in a new folder that goes when the command ends. */
  async temporaryFile(): Promise<string> {
    const folder = await mkdtemp(join(tmpdir(), 'tensorwire-'));
    this.#closers.push(() => rm(folder, { recursive: true, force: true }));
    return join(folder, 'file');
  }

  async close(): Promise<void> {
    for (const close of this.#closers.splice(0).reverse()) await close();
  }

  async #locateUrl(url: URL): Promise<Place> {
    const name = url.pathname.split('/').findLast(Boolean) ?? url.hostname;
    if (url.pathname.endsWith('/')) return { name, volume: this.#countedVolume(httpVolume(url)) };
    const input = this.#counted(await rangedInput(url, this.#io.signal));
    return { name, input: { ...input, synchronous: async () => this.#syncFile(await this.#spool(rangesOf(input))) } };
  }

  async #locatePath(path: string, onePass: boolean): Promise<Place> {
    if (path === '-') {
      if (this.#io.stdin.isTTY) throw new UsageError('standard input is a terminal; pipe a file in, or name one');
      return { name: 'stdin', input: await this.#openPipe(this.#io.stdin, onePass) };
    }
    const stats = await stat(path).catch((error) => Promise.reject(ioError(error, path)));
    const name = basename(resolve(path));
    if (name === '.meta') return this.#locateFolder(dirname(path));
    if (stats.isDirectory()) return this.#locateFolder(path);
    if (!stats.isFile()) return { name, input: await this.#openPipe(createReadStream(path), onePass) };
    const [meta, data] = ['.meta', '.data'].map((extension) => path.replace(/\.(meta|data)$/, extension));
    if (meta === data || !existsSync(meta) || !existsSync(data)) return { name, input: await this.#openFile(path) };
    return { name, input: { ...(await this.#openFile(meta)), dataFrame: await this.#openFile(data) } };
  }

  async #locateFolder(path: string): Promise<Place> {
    const name = basename(resolve(path));
    const files = await readdir(path).catch((error) => Promise.reject(ioError(error, path)));
    if (files.includes('data.mdb')) return { name, input: await this.#openFile(join(path, 'data.mdb')) };
    if (files.some((file) => OBJECT_FILE.test(file))) return { name, volume: this.#countedVolume(folderVolume(path)) };
    return fail('NOT_FOUND', `${quote(path)} is a folder with neither a dataset's data.mdb nor a volume object`);
  }

  async #openFile(path: string): Promise<Input> {
    const input = this.#counted(await rangedInput(fileSource(path), this.#io.signal));
    return { ...input, synchronous: async () => this.#syncFile(path) };
  }

  async #openPipe(stream: Readable, onePass: boolean): Promise<Input> {
    this.#closers.push(() => stream.destroy());
    const pipe = pipeInput(addAbortSignal(this.#io.signal, stream));
    // What is wrong with a stream is reported when the copy is opened.
    if (onePass && (await isPackedStream(pipe).catch(() => false))) return this.#counted(pipe);
    return this.#openFile(await this.#spool(pipe.rest()));
  }

  async #spool(chunks: AsyncIterable<Uint8Array>): Promise<string> {
    const path = await this.temporaryFile();
    await writeFile(path, chunks).catch((error) => Promise.reject(ioError(error, path)));
    return path;
  }

  #syncFile(path: string): SyncSource {
    const file = new SyncFile(path);
    this.#closers.push(() => file.close());
    return { size: file.size, read: (...range) => this.#count(file.read(...range)) };
  }

  #counted(input: Input): Input {
    this.#total += input.size;
    return { ...input, read: async (offset, length) => this.#count(await input.read(offset, length)) };
  }

  #countedVolume(volume: Volume): Volume {
    this.#total = Number.POSITIVE_INFINITY;
    const read: Volume['read'] = async (name, options) => {
      const result = await volume.read(name, options);
      this.#count(result.bytes);
      return result;
    };
    return { read, write: volume.write, delete: volume.delete };
  }

  #count(bytes: Uint8Array): Uint8Array {
    this.#done += bytes.length;
    const total = Number.isFinite(this.#total) ? this.#total : undefined;
    this.#onProgress({ done: Math.min(this.#done, this.#total), total });
    return bytes;
  }
}

/** Runs `work` under a bar that follows the reading of its inputs. */
export function withSources<T>(io: Io, work: (sources: Sources) => Promise<T>): Promise<T> {
  return withProgress(io, 'bytes', async (onProgress) => {
    const sources = new Sources(io, onProgress);
    try {
      return await work(sources);
    } finally {
      await sources.close();
    }
  });
}
