import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createDataset, openDataset } from 'tensorwire/dataset';
import { onTestFinished } from 'vitest';
import { writeLmdb } from '../../src/dataset/lmdb-writer.js';
import { tempFolder } from '../support/temp.js';

export const utf8 = (text) => new TextEncoder().encode(text);

/** Closed when the test ends. */
export function opened(path, options = undefined) {
  const dataset = openDataset(path, options);
  onTestFinished(() => dataset.close());
  return dataset;
}

/** An LMDB file of exactly these pairs of text or bytes. */
export async function rawFile(pairs, pageSize = undefined) {
  const path = join(tempFolder(), 'raw.lmdb');
  const bytes = (value) => (typeof value === 'string' ? utf8(value) : value);
  await writeLmdb(path, { pageSize }, async (lmdb) => {
    for (const [key, value] of pairs) await lmdb.put(bytes(key), [bytes(value)]);
  });
  return path;
}

export const rawBytes = async (pairs, pageSize = undefined) => readFileSync(await rawFile(pairs, pageSize));

export async function datasetFile(records, values = undefined) {
  const path = join(tempFolder(), 'data.lmdb');
  const writer = await createDataset(path, { values });
  for (const record of records) await writer.add(record);
  await writer.finish();
  return path;
}

export const annotation = (fields = {}) => ({
  img_name: 'a.jpg',
  segment_id: 1,
  cat: 3,
  sentences_num: 1,
  sentences: [{ sent: 'the left one' }],
  ...fields,
});

/** Options for `folderToLmdb` over a.jpg, these masks, and an annotation file of these items, text or bytes. */
export function inputFolder(content, maskIds = ['1']) {
  const root = tempFolder();
  const [jsonDir, imgDir, maskDir, outputDir] = ['train.json', 'images', 'masks', 'out'].map((name) =>
    join(root, name),
  );
  mkdirSync(imgDir);
  mkdirSync(maskDir);
  writeFileSync(join(imgDir, 'a.jpg'), 'image a');
  for (const id of maskIds) writeFileSync(join(maskDir, `${id}.png`), `mask ${id}`);
  writeFileSync(jsonDir, Array.isArray(content) ? JSON.stringify(content) : content);
  return { jsonDir, imgDir, maskDir, outputDir };
}
