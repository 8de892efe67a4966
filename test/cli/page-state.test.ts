// The parts of the viewer's page that need no browser.
import { expect, onTestFinished, test, vi } from 'vitest';
import { layoutOf } from '../../src/files/plane.js';
import { addressKeeper, addressOf, viewOf } from '../../src/viewer/address.js';
import { listedOf, sortedByName } from '../../src/viewer/field-list.js';
import { boxOf, contains, zoomCount, zoomed } from '../../src/viewer/geometry.js';

test('an address gives back its view, whatever the names', () => {
  const text = 'a&b=c#,+ %2C 画';
  const view = {
    file: text,
    item: 3,
    name: text,
    filter: text,
    member: 1,
    at: [0, 7],
    zoom: 2,
    corner: [4, 5],
    heat: true,
    whole: true,
  };
  expect(viewOf(addressOf(view))).toEqual(view);
  for (const name of ['', null, undefined]) expect(viewOf(addressOf({ name })).name).toBe(name);
  expect(addressOf({ item: 0, at: [0, 0], corner: [0, 0], heat: false, filter: '' })).toBe('#');
});

test('writes the address at once, and then only the last of many quick changes', () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const written = [];
  const history = {
    replaceState: (_, __, url) => written.push(url),
    pushState: (_, __, url) => written.push(`new ${url}`),
  };
  let item = 0;
  const keeper = addressKeeper(history, () => ({ item }));
  while (++item < 9) keeper.update();
  vi.runAllTimers();
  keeper.step({ item: 10 }, { item: 11 });
  expect(written).toEqual(['#item=1', '#item=9', '#item=10', 'new #item=11']);
});

test('zooms about a point, down to single values', () => {
  const layout = layoutOf({ dtype: 'int8', shape: [100, 1024] });
  expect(boxOf(layout, zoomed(layout, {}, 1, [0, 1]))).toEqual({ top: 0, left: 512, height: 100, width: 512 });
  const closest = boxOf(layout, { zoom: zoomCount(layout) - 1, at: [99, 500] });
  expect(closest).toEqual({ top: 92, left: 496, height: 8, width: 8 });
  expect([contains(closest, [99, 503]), contains(closest, [99, 504])]).toEqual([true, false]);
  expect(boxOf(layoutOf({ dtype: 'uint8', shape: [100, 400, 3] }), { zoom: 1 })).toMatchObject({
    height: 50,
    width: 200,
  });
});

test('lists names as people count, and says what is left out', () => {
  const fields = sortedByName(Array.from({ length: 501 }, (_, i) => ({ name: `Layer.${500 - i}` })));
  expect(listedOf(fields, ' layer.1 ').fields.slice(0, 3)).toEqual(
    ['1', '10', '11'].map((n) => ({ name: `Layer.${n}` })),
  );
  expect([listedOf(fields).note, listedOf(fields, 'x').note, listedOf(fields, '7').note]).toEqual([
    expect.stringMatching(/first 500 of 501/),
    'No name contains “x”.',
    undefined,
  ]);
});
