import { existsSync, mkdirSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { folderToLmdb } from 'tensorwire/dataset';
import { pyFloat } from 'tensorwire/formats';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { decodeValue } from '../../src/dataset/values.js';
import { cli } from '../support/cli.js';
import { refusal } from '../support/errors.js';
import { manifest, tagged } from '../support/tagged.js';
import { tempFolder } from '../support/temp.js';
import { annotation, inputFolder, opened, utf8 } from './support.js';

const GOLDEN = fileURLToPath(new URL('../fixtures/golden/lmdb', import.meta.url));

test.each(manifest(GOLDEN, 'lmdb'))('gives the keys and records of $path', async ({ input, expected }) => {
  const [jsonDir, imgDir, maskDir] = [input.json, input.images, input.masks].map((path) => join(GOLDEN, path));
  for (const values of [undefined, 'pickle']) {
    const dataset = opened((await folderToLmdb({ jsonDir, imgDir, maskDir, outputDir: tempFolder(), values })).path);
    expect({ $dict: Array.from(dataset.keys(), (key) => [key, tagged(dataset.get(key))]) }).toEqual(expected);
  }
});

test.each(['pyarrow', 'pickle', 'native'])('ids and categories keep their type as %s', async (values) => {
  const ids = ['9007199254740993', '"007"', '1.0', '2.5'];
  const lines = ids.map((id) => JSON.stringify(annotation({ segment_id: '?', cat: '?' })).replaceAll('"?"', id));
  const options = inputFolder(lines.join('\n'), ['9007199254740993', '007', '1.0', '2.5']);
  const dataset = opened((await folderToLmdb({ ...options, values })).path);
  const records = ids.map((_, index) => decodeValue(dataset.getRaw(String(index)), { exact: true }));
  const expected = [2n ** 53n + 1n, '007', pyFloat(1), pyFloat(2.5)];
  for (const field of ['seg_id', 'cat']) expect(records.map((record) => record.get(field))).toStrictEqual(expected);
  expect(records.map((record) => record.get('mask'))).toEqual(ids.map((id) => utf8(`mask ${id.replaceAll('"', '')}`)));
});

test('an id that was saved as 42.0 finds 42.png', async () => {
  const options = inputFolder(JSON.stringify(annotation({ segment_id: '?' })).replace('"?"', '42.0'), ['42']);
  const dataset = opened((await folderToLmdb(options)).path);
  expect(dataset.get(0).get('mask')).toEqual(utf8('mask 42'));
});

test('the split names the output, and otherwise the file name up to its first dot', async () => {
  const options = inputFolder([]);
  const nameOf = async (more) => basename((await folderToLmdb({ ...options, ...more })).path);
  const [dotted, hidden] = ['val.v2.json', '.json'].map((name) => join(dirname(options.jsonDir), name));
  for (const path of [dotted, hidden]) writeFileSync(path, '[]');
  expect([await nameOf({ jsonDir: dotted }), await nameOf({ split: 'val.v2' })]).toEqual(['val.lmdb', 'val.v2.lmdb']);
  for (const more of [{ jsonDir: hidden }, { split: '../x' }, { split: '' }, { jsonDir: undefined }]) {
    await expect(nameOf(more)).rejects.toThrow(refusal('INVALID_ARGUMENT'));
  }
});

test('an empty list gives an empty dataset, with no need of the folders', async () => {
  const { jsonDir, outputDir } = inputFolder(' [ ] ');
  const dataset = opened((await folderToLmdb({ jsonDir, outputDir })).path);
  expect([dataset.length, ...dataset.keys()]).toEqual([0, '__keys__', '__len__']);
});

describe('faults', () => {
  test('are reported together, by record, before anything is written', async () => {
    let deep = 1;
    for (let i = 0; i < 40; i++) deep = [deep];
    const options = inputFolder([
      annotation(),
      annotation({ img_name: 'sub\\b.jpg', segment_id: 2 }),
      annotation({ cat: undefined, sentences: undefined }),
      annotation({ img_name: 5, segment_id: null, sentences_num: 'two', sentences: 'text' }),
      annotation({ sentences: [{ sent: 'a' }, { raw: 'b' }], segment_id: 1e-7 }),
      annotation({ sentences: [['a']], cat: { a: ['\ud800'] }, img_name: {} }),
      'text\x1b',
      annotation({ cat: deep, img_name: '.' }),
    ]);
    const error = await folderToLmdb(options).catch((error) => error);
    expect(error.code).toBe('BAD_DATA');
    expect(error.message.split('\n  ')).toEqual(
      [
        /train\.json": 7 of 8 records cannot be used, so nothing was written$/,
        /^record 1: image: there is no "sub\\\\b\.jpg" in .* backslash; mask: there is no "2\.png" in/,
        /^record 2: has no cat, sentences \(its fields are "img_name", "segment_id", "sentences_num"\)$/,
        /^record 3: img_name .* got 5; segment_id .* got null; sentences_num .* got "two"; sentences .* got "text"$/,
        /^record 4: segment_id .* got 1e-7; sentences\[1]\.sent must be text; got nothing$/,
        /^record 5: img_name .* an object; sentences\[0] must be an object .* an array; .* lone surrogate/,
        /^record 6: expected an object; got "text\\u001b"$/,
        /^record 7: image: .* is a folder; expected a file; cat: .*limit/,
      ].map((line) => expect.stringMatching(line)),
    );
    expect(existsSync(options.outputDir)).toBe(false);
  });

  test('are cut short when there are many', async () => {
    const options = inputFolder(Array.from({ length: 60 }, () => annotation({ segment_id: 2 })));
    await expect(folderToLmdb(options)).rejects.toThrow(refusal('NOT_FOUND', /record 49: .*\n {2}and 10 more$/));
    rmSync(options.imgDir, { recursive: true });
    await expect(folderToLmdb(options)).rejects.toThrow(refusal('NOT_FOUND', /^there is no image folder/));
  });

  test('in the file as a whole name the file and the cause', async () => {
    const wrapped = inputFolder(JSON.stringify({ annotations: [annotation()] }));
    await expect(folderToLmdb(wrapped)).rejects.toThrow(refusal('BAD_DATA', /"annotations".* top-level array/));
    await expect(folderToLmdb(inputFolder('[{'))).rejects.toThrow(refusal('TRUNCATED', /train\.json": line 1/));
    const folder = { ...wrapped, jsonDir: wrapped.imgDir };
    await expect(folderToLmdb(folder)).rejects.toThrow(refusal('INVALID_ARGUMENT', /is a folder; expected a file/));
  });
});

describe('a name stays inside its folder', () => {
  async function convert(fields, more = {}) {
    const options = inputFolder([]);
    const root = dirname(options.imgDir);
    writeFileSync(join(root, 'private.png'), 'private');
    mkdirSync(join(options.imgDir, 'sub'));
    writeFileSync(join(options.imgDir, 'sub', '..b.jpg'), 'image b');
    symlinkSync(join(root, 'private.png'), join(options.imgDir, 'out.jpg'));
    symlinkSync(root, join(options.imgDir, 'up'));
    symlinkSync('a.jpg', join(options.imgDir, 'in.jpg'));
    symlinkSync(options.imgDir, join(root, 'linked'));
    writeFileSync(options.jsonDir, JSON.stringify([annotation(fields)]).replace('ROOT', root));
    const { path } = await folderToLmdb({ ...options, imgDir: join(root, 'linked'), ...more });
    return Buffer.from(opened(path).get(0).get('img')).toString();
  }

  test.each([
    { img_name: '../private.png' },
    { img_name: 'sub/../../private.png' },
    { img_name: 'ROOT/private.png' },
    { segment_id: '../private' },
  ])('%j is refused, even with followLinks', async (fields) => {
    await expect(convert(fields, { followLinks: true })).rejects.toThrow(refusal('BAD_DATA', /leads outside/));
  });

  test.each(['out.jpg', 'up/private.png'])('the link %s needs followLinks', async (img_name) => {
    await expect(convert({ img_name })).rejects.toThrow(refusal('BAD_DATA', /symbolic link.*--follow-links/));
    expect(await convert({ img_name }, { followLinks: true })).toBe('private');
  });

  test('folders and links within it are fine', async () => {
    const images = await Promise.all(['sub/..b.jpg', 'in.jpg', './a.jpg'].map((img_name) => convert({ img_name })));
    expect(images).toEqual(['image b', 'image a', 'image a']);
    await expect(convert({ img_name: 'a.jpg\0' })).rejects.toThrow(refusal('BAD_DATA', /not a file name/));
  });
});

test('an abort, or a file that vanishes, leaves the old dataset', async () => {
  const options = { ...inputFolder([annotation(), annotation(), annotation()]), overwrite: true };
  const progress = [];
  const { path } = await folderToLmdb({ ...options, onProgress: (step) => progress.push(step) });
  expect(progress).toEqual([1, 2, 3].map((done) => ({ done, total: 3 })));
  const controller = new AbortController();
  const aborted = folderToLmdb({ ...options, signal: controller.signal, onProgress: () => controller.abort('stop') });
  await expect(aborted).rejects.toBe('stop');
  const vanished = folderToLmdb({ ...options, onProgress: () => rmSync(join(options.maskDir, '1.png')) });
  await expect(vanished).rejects.toThrow(refusal('NOT_FOUND', /1\.png/));
  expect([opened(path).length, readdirSync(options.outputDir)]).toEqual([3, ['train.lmdb']]);
});

describe('the command', () => {
  const flags = ({ jsonDir, imgDir, maskDir, outputDir }) => [
    'folder2lmdb',
    ...['-j', jsonDir, '-i', imgDir, '--mask-dir', maskDir, `--output-dir=${outputDir}`],
  ];

  test('writes, warns of a wrong count, and replaces only with --force', async () => {
    const options = inputFolder([annotation({ sentences_num: '1' }), annotation({ sentences_num: 4 })]);
    const path = join(options.outputDir, 'val.lmdb');
    const args = [...flags(options), '-s', 'val'];
    expect(await cli(args)).toMatchObject({
      status: 0,
      stdout: `Wrote 2 records to ${path}\n`,
      stderr: 'warning: sentences_num is not the number of sentences in 1 of 2 records, first in record 1\n',
    });
    writeFileSync(options.jsonDir, JSON.stringify([annotation()]));
    expect(await cli(args)).toMatchObject({ status: 1, stderr: expect.stringMatching(/already exists.*--force/) });
    expect(opened(path).length).toBe(2);
    expect((await cli([...args, '--force', '--values', 'native'])).status).toBe(0);
    expect([...opened(path).keys()]).toEqual(['0', '__keys__', '__len__']);
    expect(opened(path).get(0).meta.sents).toEqual(['the left one']);
  });

  test('shows a bar with the rate and the time left on a terminal', async () => {
    let clock = 0;
    const spy = vi.spyOn(performance, 'now').mockImplementation(() => (clock += 200));
    onTestFinished(() => spy.mockRestore());
    const { stderr } = await cli(flags(inputFolder([annotation(), annotation()])), { tty: true });
    expect(stderr).toMatch(/50%.*1 of 2 records.*\/s.*left/);
  });

  test('exits with 2 on bad usage', async () => {
    const args = flags(inputFolder([]));
    for (const line of [['folder2lmdb'], [...args, '--values', 'json'], [...args, '-s', 'a/b']]) {
      expect((await cli(line)).status).toBe(2);
    }
  });
});
