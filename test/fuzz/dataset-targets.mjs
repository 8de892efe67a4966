// LMDB files, the values in them, and annotation files.
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join as joinPath } from 'node:path';
import { readAnnotations } from '../../src/dataset/annotations.ts';
import { writeLmdb } from '../../src/dataset/lmdb-writer.ts';
import { SourceDataset } from '../../src/dataset/records.ts';
import { decodeValue, encodeValue } from '../../src/dataset/values.ts';
import { bytesSource } from '../../src/sync-source.ts';
import { attempt, demand } from './check.mjs';
import { fileMutator, join, latin1, mutateBytes, mutateText, oneIn } from './mutate.mjs';
import { tableMutator } from './native-targets.mjs';
import { pickle, pyarrow } from './python-targets.mjs';
import { annotationsReference } from './references.mjs';
import { fixtures, RECORD } from './samples.mjs';

/** Long keys make a tree of three levels from few records. Some values take overflow pages. */
async function deepTree() {
  const folder = mkdtempSync(joinPath(tmpdir(), 'tensorwire-fuzz-'));
  const path = joinPath(folder, 'deep.lmdb');
  try {
    await writeLmdb(path, {}, async (lmdb) => {
      for (let i = 0; i < 30; i++) {
        await lmdb.put(latin1(String(i).padStart(500, 'k')), [new Uint8Array(i === 7 ? 5000 : 1400)]);
      }
    });
    return readFileSync(path);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

const open = (bytes) => new SourceDataset(bytesSource(bytes));
const files = [...fixtures(/(?<!val)\.lmdb$|\.mdb$/), await deepTree()];

function readPages(bytes) {
  const { lmdb } = open(bytes);
  return Array.from(lmdb.entries(), (entry) => lmdb.read(entry));
}

/** A walk gives the keys in order, and a search finds each where the walk did. */
function checkTree({ lmdb }) {
  const entries = [...lmdb.entries()];
  entries.forEach((entry, place) => {
    demand(place === 0 || Buffer.compare(entries[place - 1].key, entry.key) < 0, 'keys out of order');
    demand(lmdb.find(entry.key)?.size === entry.size, 'a search and a walk disagree');
  });
}

export const lmdb = {
  mutate: fileMutator(files, readPages),
  parse([bytes], random) {
    const dataset = open(bytes);
    // A search checks less than a walk, so it meets damage that a walk would refuse first.
    const found = attempt(() => dataset.getRaw(String(random.int(0, 29)).padStart(random.pick([1, 500]), 'k')));
    const record = attempt(() => {
      const { length } = dataset;
      dataset.checkIndex();
      return length > 0 ? dataset.get(random.int(0, length - 1)) : null;
    });
    checkTree(dataset);
    return [found, record, readPages(bytes)];
  },
  // LMDB may make its file as long as the whole map, and never reads past its last page.
  hasSlack: () => true,
};

const nativeValues = [RECORD, [1, 2n ** 64n, RECORD.get('image')], -0].map((record) =>
  tableMutator(encodeValue(record, 'native', join)),
);

export const datasetValue = {
  mutate: (random) =>
    oneIn(random, 4) ? random.pick([pickle, pyarrow]).mutate(random) : [random.pick(nativeValues)(random)],
  parse: ([bytes], random) => decodeValue(bytes, { exact: !oneIn(random, 4) }),
};

const ANNOTATIONS = [
  ...fixtures(/lmdb\/input\/.*\.json$/),
  Buffer.from('{"id": 12345678901234567890, "text": "caf\\u00e9 画"}\n{"box": [1.0, -2e3, NaN], "on": true}\n'),
];

export const annotations = {
  mutate(random) {
    const text = mutateText(random, random.pick(ANNOTATIONS));
    const encoded = oneIn(random, 10) ? Buffer.from(`\ufeff${text.toString()}`, 'utf16le') : text;
    return [oneIn(random, 6) ? mutateBytes(random, encoded) : encoded];
  },
  parse: ([bytes], _, vary) => [...readAnnotations(bytesSource(bytes), vary.pick([7, 64, 300, 4096]))],
  reference: annotationsReference,
};
