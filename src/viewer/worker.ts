// Reads and decodes the file with the library, away from the page's thread.

import { fail } from '../errors.js';
import { EntryIndex } from '../files/entry-index.js';
import { type Item, loadVerified, type TensorField } from '../files/model.js';
import { byteLengthOfInput, type Input, openInput } from '../files/open.js';
import { describeFile } from '../files/summary.js';
import type { ByteSource } from '../io/byte-source.js';
import type { SyncSource } from '../io/sync-source.js';
import { itemView } from './item-view.js';
import type { Calls, Served } from './protocol.js';
import { pictureOf } from './tensor-picture.js';

declare const FileReaderSync: new () => { readAsArrayBuffer(blob: Blob): ArrayBuffer };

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

function readSync({ size, blob }: ByteSource): SyncSource {
  if (!blob) return { size, read: readServed };
  return {
    size,
    read: (offset, length) =>
      new Uint8Array(new FileReaderSync().readAsArrayBuffer(blob.slice(offset, offset + length))),
  };
}

async function openServed(): Promise<Input> {
  const { name, isVolume, encoding }: Served = await (await fetch('served.json')).json();
  const url = new URL(isVolume ? '.' : 'file', location.href);
  // The address is ours, and would mean nothing to the user in an error.
  return openInput(url, { name, encoding, readSync, unlabelled: true });
}

let entries: EntryIndex;
let item: Item;

const calls: Calls = {
  async open(dropped) {
    const input = await (dropped ? openInput(dropped, { readSync }) : openServed());
    const { place, opened } = input;
    entries = new EntryIndex(opened);
    // Damage stands as the last entry, so that the batches before it can be seen.
    const count = await entries.count().catch(() => entries.reached + 1);
    return {
      name: place.name,
      summary: describeFile(opened, count, byteLengthOfInput(input)),
      unit: opened.unit,
      count,
    };
  },
  async item(index) {
    const entry = await entries.at(index);
    item = await loadVerified(entry);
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
