// Reads and decodes the file with the library, away from the page's thread.

import { type Input, rangedInput } from '../cli/read/input.js';
import { at, type Entry, entryAt, type Item, loadChecked, type Opened, type TensorField } from '../cli/read/model.js';
import { openInput } from '../cli/read/open.js';
import { openVolume } from '../cli/read/volume.js';
import { describeFile } from '../cli/summary.js';
import { fail } from '../errors.js';
import type { SyncSource } from '../io/sync-source.js';
import { httpVolume } from '../volume/http-volume.js';
import { itemView } from './item-view.js';
import type { Calls, Served } from './protocol.js';
import { pictureOf } from './tensor-picture.js';

declare const FileReaderSync: new () => { readAsArrayBuffer(blob: Blob): ArrayBuffer };

const stemOf = (name: string): string => name.replace(/(?<=.)\.[^.]*$/, '');

/** A worker may block, which lets the dataset reader fetch only the pages that it needs. */
function readServed(offset: number, length: number): Uint8Array {
  if (length === 0) return new Uint8Array(0);
  const request = Object.assign(new XMLHttpRequest(), { responseType: 'arraybuffer' });
  request.open('GET', 'file', false);
  request.setRequestHeader('range', `bytes=${offset}-${offset + length - 1}`);
  request.send();
  const bytes = new Uint8Array(request.response);
  return request.status === 206 ? bytes : fail('IO', new TextDecoder().decode(bytes));
}

async function inputOf(file: URL | File, read: SyncSource['read']): Promise<Input> {
  const input = await rangedInput(file);
  return { ...input, synchronous: async () => ({ size: input.size, read }) };
}

async function locate(dropped: File | undefined): Promise<{ name: string; input?: Input }> {
  if (dropped) {
    const read: SyncSource['read'] = (offset, length) =>
      new Uint8Array(new FileReaderSync().readAsArrayBuffer(dropped.slice(offset, offset + length)));
    return { name: dropped.name, input: await inputOf(dropped, read) };
  }
  const { name, isVolume, hasDataFrame }: Served = await (await fetch('served.json')).json();
  if (isVolume) return { name };
  const dataFrame = hasDataFrame ? await rangedInput(new URL('data', location.href)) : undefined;
  return { name, input: { ...(await inputOf(new URL('file', location.href), readServed)), dataFrame } };
}

let opened: Opened;
/** Kept where finding an entry takes a walk. */
let walked: Entry[];
let item: Item;

/** The walk stops at damage, which then stands as the last entry, so that the batches before it can be seen. */
async function walk(): Promise<Entry[]> {
  const entries: Entry[] = [];
  try {
    for await (const entry of opened.entries()) entries.push(entry);
  } catch (error) {
    entries.push({ load: () => Promise.reject(error) });
  }
  return entries;
}

const calls: Calls = {
  async open(dropped) {
    const { name, input } = await locate(dropped);
    const stem = stemOf(name);
    opened = await (input ? openInput(input, stem) : openVolume(httpVolume(new URL('.', location.href)), stem));
    walked = opened.count === undefined ? await walk() : [];
    const count = opened.count ?? walked.length;
    return { name, summary: describeFile(opened, count, input?.size), unit: opened.unit, count };
  },
  async item(index) {
    const entry = walked[index] ?? (await entryAt(opened, index));
    item = await at(entry.label, () => loadChecked(entry));
    return itemView(item, entry.key);
  },
  tensor: (field, choice) => pictureOf((item.fields[field] as TensorField).tensors, choice),
};

addEventListener('message', async ({ data: { method, args } }) => {
  try {
    postMessage({ result: await Reflect.apply(calls[method as keyof Calls], calls, args) });
  } catch (error) {
    postMessage({ error: (error as Error).message });
  }
});
