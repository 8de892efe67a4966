// Reads and decodes the file with the library, away from the page's thread.

import { fail } from '../errors.js';
import { EntryIndex } from '../files/entry-index.js';
import { type Item, loadVerified, type TensorField } from '../files/model.js';
import { byteLengthOfInput, type Input, openInput } from '../files/open.js';
import { describeFile } from '../files/summary.js';
import type { ByteSource } from '../io/byte-source.js';
import type { SyncSource } from '../sync-source.js';
import { itemView } from './item-view.js';
import type { Calls, Failure, Reply, Served } from './protocol.js';
import { ShownTensors } from './shown-tensors.js';

declare const FileReaderSync: new () => { readAsArrayBuffer(blob: Blob): ArrayBuffer };

const PROGRESS_MS = 100;

let version: number | undefined;
let entries: EntryIndex;
let item: Item;
let shown: ShownTensors | undefined;
let running = new AbortController();
let lastProgress = 0;

const reply = (message: Reply): void => postMessage(message);

function onProgress(progress: number): void {
  if (performance.now() - lastProgress < PROGRESS_MS) return;
  lastProgress = performance.now();
  reply({ progress });
}

/** A worker may block, which lets the dataset reader fetch only the pages that it needs. */
function readServed(offset: number, length: number): Uint8Array {
  if (length === 0) return new Uint8Array(0);
  const request = Object.assign(new XMLHttpRequest(), { responseType: 'arraybuffer' });
  request.open('GET', 'file', false);
  request.setRequestHeader('range', `bytes=${offset}-${offset + length - 1}`);
  request.send();
  const bytes = new Uint8Array(request.response);
  if (request.status !== 206) fail('IO', new TextDecoder().decode(bytes));
  return request.getResponseHeader('etag') === `"${version}"` ? bytes : fail('CHANGED', 'the file has changed');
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
  const served: Served | Failure = await (await fetch('served.json')).json();
  if ('message' in served) throw served;
  version = served.version;
  const url = new URL(served.isVolume ? '.' : 'file', location.href);
  // The address is ours, and would mean nothing to the user in an error. Nor does waiting bring a stopped server back.
  return openInput(url, { name: served.name, encoding: served.encoding, readSync, unlabelled: true, retries: 0 });
}

function forgetTensors(): void {
  shown?.close();
  shown = undefined;
}

const calls: Calls = {
  async open(dropped) {
    forgetTensors();
    const input = await (dropped ? openInput(dropped, { readSync }) : openServed());
    const { place, opened } = input;
    entries = new EntryIndex(opened);
    // Damage stands as the last entry, so that the batches before it can be seen.
    const count = await entries.count().catch(() => entries.reached + 1);
    const summary = describeFile(opened, count, byteLengthOfInput(input));
    return { name: place.name, summary, unit: opened.unit, count, version };
  },
  async item(index) {
    forgetTensors();
    const entry = await entries.at(index);
    item = await loadVerified(entry);
    return itemView(item, entry.key);
  },
  tensor(field, choice) {
    const { tensors } = item.fields[field] as TensorField;
    if (shown?.tensors !== tensors) forgetTensors();
    shown ??= new ShownTensors(tensors, onProgress);
    return shown.view(choice, running.signal);
  },
  find: async (target, from, step) => shown?.find(target, from, step, running.signal),
  async cancel() {
    running.abort();
    running = new AbortController();
  },
};

addEventListener('message', async ({ data: { id, method, args } }) => {
  try {
    reply({ id, result: await Reflect.apply(calls[method as keyof Calls], calls, args) });
  } catch (error) {
    const { code, message } = error as Failure;
    reply({ id, failure: { code, message } });
  }
});
