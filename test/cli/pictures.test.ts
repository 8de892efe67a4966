// What the viewer's worker works out. The page itself is tested in a browser.
import { contiguous, permute, tensor } from 'tensorwire';
import { expect, test } from 'vitest';
import { held } from '../../src/files/lazy-tensor.js';
import { pythonItem } from '../../src/files/python-item.js';
import { surveyOf } from '../../src/files/survey.js';
import { brightenMask, overlay } from '../../src/viewer/images.js';
import { itemView } from '../../src/viewer/item-view.js';
import { ShownTensors } from '../../src/viewer/shown-tensors.js';
import { seeded } from '../support/random.js';

const NEVER = new AbortController().signal;
const shown = (...tensors) => new ShownTensors(tensors, () => {});
const draw = (x, choice = {}) => shown(held(x)).view(choice, NEVER);
const pixel = ({ rgba }, index) => [...rgba.subarray(4 * index, 4 * index + 4)];
const row = (...rgba) => ({ width: rgba.length / 4, height: 1, rgba: Uint8ClampedArray.from(rgba) });

test('draws the same image from channels last and channels first', async () => {
  const hwc = seeded(1).tensor('uint8', [2, 8, 9, 3]);
  const last = [...hwc.data.subarray(-3)];
  for (const [images, at] of [
    [hwc, [1, 7, 8, 1]],
    [contiguous(permute(hwc, [0, 3, 1, 2])), [1, 1, 7, 8]],
  ]) {
    const { picture, table } = await draw(images, { at });
    expect([picture.width, picture.height, picture.ramp, pixel(picture, 71)]).toEqual([
      9,
      8,
      undefined,
      [...last, 255],
    ]);
    expect([table.cells[7][2], table.chosen]).toEqual([last.join(', '), String(last[1])]);
    expect((await draw(images, { at, heat: true })).table).toMatchObject({ left: 8, chosen: String(last[1]) });
  }
});

test('scales floats from 0 to 1, and stretches any other range', async () => {
  const grey = async (low, high) => {
    const { picture } = await draw(tensor(new Float32Array(64).fill(low).fill(high, 1), [8, 8, 1]));
    return [pixel(picture, 0), pixel(picture, 1)].map((rgba) => rgba.slice(1, 3));
  };
  expect((await grey(0.2, 0.4)).flat()).toEqual([51, 51, 102, 102]);
  expect((await grey(-2, 3)).flat()).toEqual([0, 0, 255, 255]);
});

test('centres a heat map on zero, and marks NaNs and infinities', async () => {
  const { picture, table, summary } = await draw(tensor(Float64Array.of(-1, 0, 4, Number.NaN, 1 / 0, 2), [2, 3]));
  expect(picture).toMatchObject({ ramp: { low: '-4', high: '4' }, kinds: ['NaN', 'infinity'], marks: [] });
  expect([1, 3, 4].map((index) => String(pixel(picture, index)))).toEqual([
    '246,246,244,255',
    '255,0,255,255',
    '0,229,255,255',
  ]);
  expect(table.cells.flat()).toEqual(['-1', '0', '4', 'NaN', 'Infinity', '2']);
  expect(summary.bins.flatMap(({ count }, bin) => (count ? bin : []))).toEqual([0, 9, 28, 47]);
  expect(summary.figures.map(({ name, text }) => `${name} ${text}`).join()).toBe(
    'NaNs 1,infinities 1,finite minimum -1,finite maximum 4,mean Infinity',
  );
});

test('rings what stands alone, and not the inside of a patch', async () => {
  const x = tensor(
    new Float64Array(200 * 100).map((_, i) => (i < 200 * 50 ? -1 / 0 : i % 3)),
    [100, 200],
  );
  Object.assign(x.data, { [200 * 25 + 100]: Number.NaN, [200 * 90 + 10]: 1 / 0, [200 * 70 + 150]: 1e300 });
  const { marks } = (await draw(x)).picture;
  expect(marks.map(({ kind, x, y }) => [kind, Math.floor(100 * y), Math.floor(200 * x)])).toEqual([
    ['outlier', 70, 150],
    ['NaN', 25, 100],
    ['infinity', 90, 10],
  ]);
});

test('gives each of a few whole numbers a bin', async () => {
  const { summary } = await draw(tensor(Int8Array.of(3, 5, 5)));
  expect(summary.bins.map(({ label }) => label)).toEqual(['1 from 3', '0 from 4', '2 from 5']);
});

test('shows values with all their digits', async () => {
  const texts = async (x) => (await draw(x)).table.cells[0];
  expect(await texts(tensor(BigInt64Array.of(2n ** 53n + 1n), []))).toEqual(['9007199254740993']);
  // As numpy prints these float32 values.
  expect(await texts(tensor(Float32Array.of(0.1, 1 / 3, -0, 2 ** 24 + 2, 1e-45)))).toEqual([
    '0.1',
    '0.33333334',
    '-0',
    '16777218',
    '1e-45',
  ]);
  expect(await texts(tensor(Float64Array.of(0.1 + 0.2)))).toEqual(['0.30000000000000004']);
  const view = await draw(tensor(Float32Array.of(3, -4, 0, 1), [2], 'complex64'));
  expect([view.table.cells, view.summary.high]).toEqual([[['3-4j', '0+1j']], '5']);
});

test('brings any choice within the tensor, and draws nothing of an empty one', async () => {
  const list = shown(...[tensor(new Int8Array(0), [0, 4]), tensor(new Int8Array(8), [2, 2, 2])].map(held));
  const { choice } = await list.view({ member: 9, at: [7, -1, Number.NaN, 5], zoom: 9, corner: [5] }, NEVER);
  expect(choice).toMatchObject({ member: 1, at: [1, 0, 0], zoom: 0, corner: [0, 0] });
  expect(await list.view({}, NEVER)).toMatchObject({ picture: undefined, table: undefined });
  expect(await list.find('maximum', {}, -1, NEVER)).toEqual({ member: 1, index: [1, 1, 1] });
  expect(await shown(held(tensor(Float32Array.of(1 / 0)))).find('minimum', {}, 1, NEVER)).toBeUndefined();
});

test('reads only a part of a huge matrix unasked, and stops reading it through when it is closed', async () => {
  let elementsRead = 0;
  const read = async (start, count) => {
    elementsRead += count;
    return tensor(new Float64Array(count).map((_, i) => start + i));
  };
  const huge = shown({ dtype: 'float64', shape: [2, 1e9], read });
  const view = await huge.view({ at: [1, 5e8] }, NEVER);
  expect([view.table.chosen, view.summary, view.size]).toEqual(['1500000000', undefined, '16.0 GB']);
  expect(view.picture.caption).toMatch(/^Columns 499\d+ to 500\d+\. Each dot/);
  expect(elementsRead).toBeLessThan(2 ** 20);
  const whole = huge.view({ whole: true }, NEVER);
  huge.close();
  await expect(whole).rejects.toThrow(/abort/i);
  expect(elementsRead).toBeLessThanOrEqual(2 ** 21);
});

test('notes which runs hold each target, and jumps there', async () => {
  const data = new Float32Array(3 * 2 ** 20);
  Object.assign(data, { 7: 1 / 0, [2 ** 20]: -1, [2 ** 21 + 5]: Number.NaN, [2 ** 21 + 9]: 2 });
  const survey = await surveyOf([held(tensor(data))], () => {});
  const targets = ['infinity', 'minimum', 'NaN', 'maximum'];
  expect(targets.map((target) => [0, 1, 2].filter((run) => survey.mayHold(target, 0, run * 2 ** 20)))).toEqual([
    [0],
    [1],
    [2],
    [2],
  ]);
  const tensors = shown(...survey.tensors);
  const found = await Promise.all(targets.map((target) => tensors.find(target, { at: [2 ** 20 + 1] }, -1, NEVER)));
  expect(found.flatMap(({ index }) => index)).toEqual([7, 2 ** 20, 2 ** 21 + 5, 2 ** 21 + 9]);
});

test('brightens a mask of class numbers, and lays a mask of another size over its image', () => {
  const mask = row(0, 0, 0, 255, 1, 1, 1, 255);
  expect(brightenMask(mask)).toEqual(row(0, 0, 0, 255, 255, 255, 255, 255));
  expect(pixel(brightenMask(row(99, 99, 99, 255)), 0)).toEqual([99, 99, 99, 255]);
  const tinted = overlay(row(...Array(16).fill(101)), mask);
  expect([0, 1, 2, 3].map((index) => pixel(tinted, index)[0])).toEqual([101, 101, 178, 178]);
});

test('describes the fields of a record', async () => {
  const record = new Map(
    Object.entries({ sents: ['a', 'b'], n: 1, x: tensor(new Int8Array(2)), png: Buffer.from('\x89PNG\r\n', 'latin1') }),
  );
  const { fields } = pythonItem(record, 'value');
  const view = await itemView({ fields: [...fields, { kind: 'unread', name: 'n', reason: 'why' }], meta: 5 }, 'key');
  expect(view.fields.map(({ type, text }) => `${type}: ${text}`)).toEqual([
    'list: a\nb',
    'int: 1',
    'int8 [2]: undefined',
    'bytes: <PNG image, 6 B>',
    'not read: why',
  ]);
  expect(view.fields.at(-1).name).toBe('n (2)');
  expect(view).toMatchObject({ key: 'key', meta: '5', overlay: undefined });
});
