import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createDataset, folderToLmdb, openDataset } from 'tensorwire/dataset';
import { describe, expect, test } from 'vitest';
import { annotation, inputFolder, opened, rawFile } from '../dataset/support.js';
import { refusal } from '../support/errors.js';
import { seeded } from '../support/random.js';
import { manifest, tagged } from '../support/tagged.js';
import { tempFolder } from '../support/temp.js';
import { python, ROOT, shared, tool } from '../support/tools.js';

const PEER = join(ROOT, 'test/interop/python/lmdb_peer.py');
const peer = (...args) => JSON.parse(python(PEER, args, { legacy: true }));
const flags = ({ jsonDir, imgDir, maskDir, outputDir }) => [
  '-j',
  jsonDir,
  '-i',
  imgDir,
  '-m',
  maskDir,
  '-o',
  outputDir,
];

function digestOf(pairs) {
  const total = createHash('sha256');
  let count = 0;
  for (const [key, value] of pairs) {
    total.update(Buffer.concat([Buffer.from(`${key.length} ${value.length} ${key}`), value]));
    count++;
  }
  return { count, sha256: total.digest('hex') };
}

/** Walks the tree with every check, and looks each key up. */
function* pairsIn(path) {
  const dataset = opened(path);
  for (const key of dataset.keys()) yield [key, dataset.getRaw(key)];
}

function* dumpedPairs(path) {
  const lines = execFileSync('mdb_dump', ['-n', path], { encoding: 'latin1', maxBuffer: 2 ** 29 }).split('\n');
  for (let at = lines.indexOf('HEADER=END') + 1; lines[at] !== 'DATA=END'; at += 2) {
    yield [Buffer.from(lines[at].slice(1), 'hex').toString(), Buffer.from(lines[at + 1].slice(1), 'hex')];
  }
}

function expectToolsToAgree(path, expected) {
  expect(execFileSync('mdb_stat', ['-n', '-ff', path], { encoding: 'utf8' })).toContain(`Entries: ${expected.count}\n`);
  expect(digestOf(dumpedPairs(path))).toEqual(expected);
}

test.each([
  ['golden', 3, (dataset, key) => dataset.get(key)],
  ['public', 4, (dataset, key) => dataset.getRaw(key)],
])('every %s dataset reads as expected', (folder, count, read) => {
  const entries = manifest(shared(folder), 'lmdb');
  expect(entries).toHaveLength(count);
  for (const { file, expected } of entries) {
    for (const path of basename(file) === 'data.mdb' ? [file, dirname(file)] : [file]) {
      const dataset = opened(path);
      expect({ $dict: Array.from(dataset.keys(), (key) => [key, tagged(read(dataset, key))]) }).toEqual(expected);
      expect(dataset.length).toBe(expected.$dict.filter(([key]) => !key.startsWith('__')).length);
    }
  }
});

describe("our dataset and the Python program's decode to equal keys and records", () => {
  async function compare(options) {
    const theirs = tempFolder();
    const program = ['-B', shared('reference', 'cris_folder2lmdb.py'), ...flags({ ...options, outputDir: theirs })];
    execFileSync(tool('python-legacy', 'python'), program, { stdio: 'pipe' });
    for (const values of ['pyarrow', 'pickle']) {
      const { path } = await folderToLmdb({ ...options, outputDir: tempFolder(), values });
      expect(peer('records', path)).toEqual(peer('records', join(theirs, basename(path))));
    }
  }

  test.each(['train', 'wide'])('%s.json', (name) => {
    const input = (path) => shared('golden', 'lmdb', 'input', path);
    return compare({ jsonDir: input(`${name}.json`), imgDir: input('images'), maskDir: input('masks') });
  });

  test('UTF-16, with every type of JSON value', () => {
    const ids = ['9007199254740993', '-36893488147419103233', '"0a"', '1.0', '0.001', '1', '1', '1'];
    const cats = ['1.0', 'null', '[1, 2.0, true, []]', '{"2": {}, "1": "é😀"}', '-0.0', 'NaN', '1e400', '-0'];
    const items = ids.map((id, i) =>
      JSON.stringify(annotation({ segment_id: 'ID', cat: 'CAT' }))
        .replace('"ID"', id)
        .replace('"CAT"', cats[i]),
    );
    const maskIds = ids.map((id) => id.replaceAll('"', ''));
    return compare(inputFolder(Buffer.from(`\ufeff[${items.join(',\r\n')}]`, 'utf16le'), maskIds));
  });
});

test('Python reads a native dataset, checksum included', async () => {
  const { path } = await folderToLmdb({ ...inputFolder([annotation()]), values: 'native' });
  const record = JSON.parse(python(PEER, ['native', path, join(ROOT, 'examples/python')]));
  expect(record).toEqual({ img: 'image a', sents: ['the left one'] });
});

describe('LMDB takes our files', () => {
  test.each([4096, 16384])('values around the overflow boundaries, in pages of %i bytes', async (pageSize) => {
    const random = seeded(pageSize);
    const sizes = [0, pageSize / 2 - 48, pageSize - 48, 2 * pageSize - 48].flatMap((least) =>
      Array.from({ length: 64 }, (_, i) => least + i),
    );
    const pairs = sizes.flatMap((size) =>
      [`${size}`, `${size}`.padEnd(511, 'k')].map((key) => [key, random.bytes(size)]),
    );
    const path = await rawFile(pairs, pageSize);
    const expected = digestOf(pairs.toSorted(([a], [b]) => (a < b ? -1 : 1)));
    expectToolsToAgree(path, expected);
    expect(peer('digest', path)).toEqual(expected);
    const changed = peer('churn', path, '1');
    expect(changed).not.toEqual(expected);
    expect(digestOf(pairsIn(path))).toEqual(changed);
  });

  test('an empty file, which Python then fills', async () => {
    const path = await rawFile([]);
    expectToolsToAgree(path, digestOf([]));
    const changed = peer('churn', path, '2');
    expect(digestOf(pairsIn(path))).toEqual(changed);
  });

  test('a million keys, which Python then adds to and deletes from', async () => {
    const path = join(tempFolder(), 'million.lmdb');
    const writer = await createDataset(path);
    for (let i = 0; i < 1_000_000; i++) await writer.addRaw(Uint32Array.of(i));
    await writer.finish();
    const dataset = opened(path);
    let wrong = 0;
    for (let i = 0; i < dataset.length; i += 7)
      wrong += Buffer.from(dataset.getRaw(dataset.keyOf(i))).readUInt32LE() !== i;
    expect([dataset.length, wrong]).toEqual([1_000_000, 0]);
    expect(peer('index', path)).toEqual({ length: 1_000_000, numbered: true });
    expectToolsToAgree(path, digestOf(pairsIn(path)));
    const changed = peer('churn', path, '3');
    expect(digestOf(pairsIn(path))).toEqual(changed);
    expect(() => dataset.getRaw('__keys__')).toThrow(refusal('CHANGED'));
  });
});

describe("LMDB's own files", () => {
  test('one that ends before its last page is whole', () => {
    const path = join(tempFolder(), 'short.lmdb');
    const expected = peer('end_early', path);
    expect(digestOf(pairsIn(path))).toEqual(expected);
  });

  test('a named database is listed and refused, and its neighbours are read', () => {
    const path = join(tempFolder(), 'named.lmdb');
    peer('named_databases', path);
    const dataset = opened(path);
    expect([...dataset.keys(), Buffer.from(dataset.getRaw('outer')).toString()]).toEqual(['inner', 'outer', 'value']);
    expect(() => dataset.getRaw('inner')).toThrow(refusal('UNSUPPORTED', /named database/));
  });
});

describe('the old dataset or the new one is left, and a rerun cleans up', () => {
  const NEW_LENGTH = 400;

  async function replacement() {
    const options = inputFolder([annotation()]);
    writeFileSync(join(options.imgDir, 'a.jpg'), seeded(1).bytes(100_000));
    const { path } = await folderToLmdb(options);
    writeFileSync(options.jsonDir, JSON.stringify(Array.from({ length: NEW_LENGTH }, () => annotation())));
    const args = [join(ROOT, 'dist/cli.js'), 'folder2lmdb', '--force', ...flags(options)];
    const wholeLength = () => {
      const dataset = openDataset(path);
      for (const key of dataset.keys()) dataset.get(key);
      const { length } = dataset;
      dataset.close();
      return length;
    };
    return { path, args, wholeLength, files: () => readdirSync(options.outputDir) };
  }

  test('by a kill at any moment', async () => {
    const { path, args, wholeLength, files } = await replacement();
    const lengths = [];
    // Each run is killed later than the one before, counted from when its temporary file appears, until one completes.
    for (let delay = 0; lengths.at(-1) !== NEW_LENGTH; delay = delay * 1.5 + 2) {
      const child = spawn(process.execPath, args, { stdio: 'ignore' });
      const ended = once(child, 'exit');
      while (child.exitCode === null && !files().some((name) => name.includes(`-${child.pid}-`))) await sleep(1);
      await sleep(delay);
      child.kill('SIGKILL');
      expect((await ended)[0] ?? 0).toBe(0);
      lengths.push(wholeLength());
      expect(files().length).toBeLessThanOrEqual(2);
    }
    expect(new Set(lengths)).toEqual(new Set([1, NEW_LENGTH]));
    execFileSync(process.execPath, args);
    expect([wholeLength(), files()]).toEqual([NEW_LENGTH, [basename(path)]]);
  });

  test('by a disk that fills at any point', async () => {
    const { path, args, wholeLength, files } = await replacement();
    const other = tempFolder();
    execFileSync(process.execPath, [...args, '-o', other]);
    const blocks = statSync(join(other, basename(path))).size / 512;
    const runWithin = (limit) =>
      spawnSync('sh', ['-c', `ulimit -f ${limit}; exec "$@"`, 'sh', process.execPath, ...args], { encoding: 'utf8' });
    for (const limit of [1, 30_001, blocks - 1]) {
      expect(runWithin(limit)).toMatchObject({ status: 1, stderr: expect.stringMatching(/^error: .*EFBIG\)\n$/) });
      expect([wholeLength(), files()]).toEqual([1, [basename(path)]]);
    }
    expect([runWithin(blocks).status, wholeLength()]).toEqual([0, NEW_LENGTH]);
  });
});
