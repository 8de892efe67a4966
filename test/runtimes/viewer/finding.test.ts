// Finding one bad value among millions.
import { tensor } from 'tensorwire';
import { encodeNpy } from 'tensorwire/formats';
import { expect, test } from 'vitest';
import { workspace } from '../../support/cli-files.js';
import { view } from './page.js';

const [ROWS, COLUMNS] = [600, 5000];

function matrix() {
  const data = new Float32Array(ROWS * COLUMNS).map((_, i) => (i % 7) - 3);
  const put = (row, column, value) => data.set([value], row * COLUMNS + column);
  put(150, 4500, Number.NaN);
  put(599, 17, Number.NaN);
  put(300, 2500, -1 / 0);
  put(20, 30, -4.1234567);
  put(450, 1250, 1e30);
  return workspace().put('a.npy', encodeNpy(tensor(data, [ROWS, COLUMNS])));
}

test('rings lone bad values, jumps to each, and copies all their digits', async () => {
  const { page, after, chosen, press, colours } = await view(matrix(), {
    permissions: ['clipboard-read', 'clipboard-write'],
  });
  const stage = await page.locator('.stage').boundingBox();
  const ring = await page.locator('.ring.NaN').first().boundingBox();
  expect((ring.x + ring.width / 2 - stage.x) / stage.width).toBeCloseTo(4500 / COLUMNS, 2);
  expect((ring.y + ring.height / 2 - stage.y) / stage.height).toBeCloseTo(150 / ROWS, 2);
  expect(await page.$$eval('.ring', (all) => all.map((each) => each.classList[1]).sort())).toEqual([
    'NaN',
    'NaN',
    'infinity',
    'outlier',
  ]);
  expect(await colours(450, 75)).toEqual([[255, 0, 255, 255]]);

  for (const [name, found] of [
    ['Find next NaN', '[150, 4500] = NaN'],
    ['Find next NaN', '[599, 17] = NaN'],
    ['Previous infinity', '[300, 2500] = -Infinity'],
    ['Find next maximum', '[450, 1250] = 1e+30'],
    ['Find next minimum', '[20, 30] = -4.1234565'],
  ]) {
    await press(name);
    expect(await chosen()).toBe(found);
  }
  const copied = async (name) => {
    await press(name);
    return page.evaluate(() => navigator.clipboard.readText());
  };
  expect(await copied('Copy value')).toBe('-4.1234565');
  const table = (await copied('Copy table')).split('\n').map((line) => line.split('\t'));
  expect([table.length, table[0].length, table[20 % 8][30 % 8]]).toEqual([8, 8, '-4.1234565']);

  // Three clicks before any is answered are three jumps, and the third wraps round.
  await after(page.getByLabel('Find next NaN').evaluate((button) => [1, 2, 3].map(() => button.click())));
  expect(await chosen()).toBe('[150, 4500] = NaN');
  await after(page.goBack());
  expect(await chosen()).toBe('[599, 17] = NaN');
});

test('zooms and pans down to single values, by keys and by pointer', async () => {
  const { page, after, chosen, press, colours } = await view(matrix(), { address: '#at=150,4500' });
  const caption = () => page.textContent('.caption');
  await page.focus('.stage');
  for (let step = 0; step < 12; step++) await page.keyboard.press('+');
  await after(page.keyboard.press('ArrowRight'));
  expect(await caption()).toBe('Rows 148 to 152. Columns 4498 to 4502.');
  expect([await colours(2, 2), await chosen()]).toEqual([
    [[255, 0, 255, 255]],
    `[150, 4501] = ${((150 * COLUMNS + 4501) % 7) - 3}`,
  ]);
  await after(page.keyboard.press('Shift+ArrowDown'));
  expect(await caption()).toBe('Rows 150 to 154. Columns 4498 to 4502.');

  const { x, y, width, height } = await page.locator('.stage').boundingBox();
  await page.mouse.move(x + 0.9 * width, y + 0.1 * height);
  await page.mouse.down();
  await page.mouse.move(x + 0.1 * width, y + 0.5 * height, { steps: 3 });
  await after(page.mouse.up());
  expect([await caption(), await chosen()]).toEqual([
    'Rows 148 to 152. Columns 4502 to 4506.',
    expect.stringContaining('[150, 4501]'),
  ]);
  await page.mouse.wheel(0, 100);
  await expect.poll(caption, { timeout: 20_000 }).toMatch(/^Rows 14[56] to 15[45]. Columns 450[12] to 451[01]/);
  await press('Show all');
  expect(await caption()).toMatch(/^Each dot is the mean of 2 × 10 values/);
});

test('a row and a column that are typed during a redraw land on their cell', async () => {
  const { page, after, chosen } = await view(matrix(), { address: '#zoom=2' });
  // The worker is kept busy, so the row's drawing arrives when half of the column has been typed.
  const [worker] = page.workers();
  const held = worker.evaluate(() => {
    for (const end = Date.now() + 700; Date.now() < end; );
  });
  await page.getByLabel('row', { exact: true }).fill('599');
  await page.keyboard.press('Tab');
  await page.keyboard.type('1');
  await after(held);
  await page.keyboard.type('7');
  await after(page.keyboard.press('Enter'));
  expect(await chosen()).toBe('[599, 17] = NaN');

  // Both are entered before either is drawn.
  await after(
    page.$$eval('main [type=number]', (inputs) => {
      const [row, column] = inputs.filter((input) => input.checkVisibility());
      for (const [input, value] of [
        [row, 150],
        [column, 4500],
      ])
        Object.assign(input, { value }).dispatchEvent(new Event('change'));
    }),
  );
  expect(await chosen()).toBe('[150, 4500] = NaN');
});
