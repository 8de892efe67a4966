// What the viewer's worker works out. The page itself is tested in a browser.
import { contiguous, permute, tensor } from 'tensorwire';
import { expect, test } from 'vitest';
import { held } from '../../src/files/lazy-tensor.js';
import { pythonItem } from '../../src/files/python-item.js';
import { brightenMask, overlay } from '../../src/viewer/images.js';
import { itemView } from '../../src/viewer/item-view.js';
import { pictureOf } from '../../src/viewer/tensor-picture.js';
import { seeded } from '../support/random.js';

const draw = (x, choice = {}) => pictureOf([held(x)], choice);
const pixel = ({ rgba }, index) => [...rgba.subarray(4 * index, 4 * index + 4)];
const row = (...rgba) => ({ width: rgba.length / 4, height: 1, rgba: Uint8ClampedArray.from(rgba) });

test('draws the same image from channels last and channels first', async () => {
  const hwc = seeded(1).tensor('uint8', [2, 8, 9, 3]);
  const choice = { indices: [1], row: 7, column: 8 };
  const last = [...hwc.data.subarray(-3)];
  for (const images of [hwc, contiguous(permute(hwc, [0, 3, 1, 2]))]) {
    const { picture, values, leading, legend } = await draw(images, choice);
    expect([picture.width, picture.height, leading, legend]).toEqual([9, 8, [2], undefined]);
    expect([pixel(picture, 71), values]).toEqual([[...last, 255], [[last.join(', ')]]]);
  }
  expect(await draw(hwc, { asImage: false })).toMatchObject({ leading: [2, 8], rowCount: 9, canBeImage: true });
});

test('scales floats from 0 to 1, and stretches any other range', async () => {
  const grey = async (low, high) => {
    const { picture } = await draw(tensor(new Float32Array(64).fill(low).fill(high, 1), [8, 8, 1]));
    return [pixel(picture, 0), pixel(picture, 1)].map((rgba) => rgba.slice(1, 3));
  };
  expect((await grey(0.2, 0.4)).flat()).toEqual([51, 51, 102, 102]);
  expect((await grey(-2, 3)).flat()).toEqual([0, 0, 255, 255]);
});

test('centres a heat map on zero, marks NaNs, and pins infinities to its ends', async () => {
  const view = await draw(tensor(Float64Array.of(-1, 0, 4, Number.NaN, 1 / 0, 2), [2, 3]));
  expect(view.legend).toMatchObject({ low: '-4', high: '4', hasNaN: true });
  expect([pixel(view.picture, 1), pixel(view.picture, 3)]).toEqual([
    [246, 246, 244, 255],
    [255, 0, 255, 255],
  ]);
  expect(pixel(view.picture, 4)).toEqual(pixel(view.picture, 2));
  expect(view.values.flat()).toEqual(['-1', '0', '4', 'NaN', 'Infinity', '2']);
  expect(view.histogram.bins.flatMap(({ count }, bin) => (count ? bin : []))).toEqual([0, 9, 28, 47]);
  expect(Object.fromEntries(view.stats)).toMatchObject({ minimum: '-1', NaNs: '1' });
});

test('gives each of a few whole numbers a bin', async () => {
  const { histogram } = await draw(tensor(Int8Array.of(3, 5, 5)));
  expect(histogram.bins.map(({ label }) => label)).toEqual(['1 from 3', '0 from 4', '2 from 5']);
});

test('shows large integers and complex numbers as they are', async () => {
  expect((await draw(tensor(BigInt64Array.of(2n ** 53n + 1n), []))).values).toEqual([['9007199254740993']]);
  const view = await draw(tensor(Float32Array.of(3, -4, 0, 1), [2], 'complex64'));
  expect([view.values, view.histogram.high]).toEqual([[['3-4j', '0+1j']], '5']);
});

test('brings any choice within the tensor, and draws nothing of an empty one', async () => {
  const list = [tensor(new Int8Array(0), [0, 4]), tensor(new Int8Array(8), [2, 2, 2])].map(held);
  const { choice } = await pictureOf(list, { member: 9, indices: [7], row: -1, column: Number.NaN });
  expect(choice).toMatchObject({ member: 1, indices: [1], row: 0, column: 0 });
  expect(await pictureOf(list, {})).toMatchObject({ picture: undefined, values: [] });
});

test('reads only a window of a huge matrix', async () => {
  let elementsRead = 0;
  const read = async (start, count) => {
    elementsRead += count;
    return tensor(Float64Array.from({ length: count }, (_, i) => start + i));
  };
  const view = await pictureOf([{ dtype: 'float64', shape: [2, 1e9], read }], { row: 1, column: 5000 });
  expect(view.picture).toMatchObject({ left: 4096, width: 4096, height: 2 });
  expect([view.values[0][0], view.histogram.title]).toEqual(['1000005000', 'Histogram of the part shown']);
  expect(elementsRead).toBeLessThan(10_000);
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
  const view = await itemView({ fields: [...fields, { kind: 'unread', name: 'u', reason: 'why' }], meta: 5 }, 'key');
  expect(view.fields.map(({ type, text }) => `${type}: ${text}`)).toEqual([
    'list: a\nb',
    'int: 1',
    'int8 [2]: undefined',
    'bytes: <PNG image, 6 B>',
    'not read: why',
  ]);
  expect(view).toMatchObject({ key: 'key', meta: '5', overlay: undefined });
});
