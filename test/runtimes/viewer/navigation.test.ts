// The address, the keyboard and a narrow window.
import { writeArrow } from 'tensorwire/arrow';
import { expect, test } from 'vitest';
import { workspace } from '../../support/cli-files.js';
import { batch, view } from './page.js';

const batches = () => workspace().put('a.arrows', writeArrow([0, 1, 2].map(batch)));

test('the address holds the whole view, for reload, Back and Forward', async () => {
  const { page, after, texts, chosen, press } = await view(batches());
  await press('Next image');
  await after(page.getByLabel('Show as').selectOption('Heat map'));
  await after(page.click('nav >> text=scores'));
  await press('Next batch');
  await after(page.click('td >> nth=9'));
  await press('Zoom in');
  await after(page.fill('#filter', 's'));
  await page.waitForURL(/#item=1&name=scores&filter=s&at=1,1&zoom=1&corner=0,0$/);
  const before = await page.innerText('body');
  await after(page.reload());
  expect([await page.innerText('body'), await chosen(), await page.inputValue('#filter')]).toEqual([
    before,
    '[1, 1] = 21.5',
    's',
  ]);

  await after(page.goBack());
  expect([await texts('h2'), await chosen(), await page.inputValue('#filter')]).toEqual([['scores'], '[0, 0] = 0', '']);
  await after(page.goBack());
  expect([await texts('h2'), await chosen(), await page.inputValue('select')]).toEqual([
    ['pixels'],
    '[1, 0, 0, 0] = 30',
    'Heat map',
  ]);
  await after(page.goForward());
  expect(await texts('h2')).toEqual(['scores']);

  await after(page.goto(page.url().replace(/#.*/, '#item=99&name=scores&at=x,1e9,4&zoom=-3&corner=%')));
  expect(await chosen()).toBe('[0, 19] = 20');
});

test('every control is reached by Tab, and fits in a narrow window', async () => {
  const { page, after, texts, chosen } = await view(batches(), { viewport: { width: 320, height: 600 } });
  await page.getByLabel('Previous batch').focus();
  const reached = [];
  for (let step = 0; step < 40 && reached.at(-1) !== 'Values'; step++) {
    await page.keyboard.press('Tab');
    const [name, left, right] = await page.evaluate(() => {
      const node = document.activeElement;
      const { left, right } = node.getBoundingClientRect();
      return [node.ariaLabel ?? (node.labels?.[0] ?? node.firstChild).textContent, left, right];
    });
    expect([left >= 0, right <= 320], name).toEqual([true, true]);
    reached.push(name.split('.')[0]);
  }
  expect(reached.join(', ')).toBe(
    'batch, Next batch, Open…, Filter by name, pixels, Previous image, image, Next image, Show as, Picture, Zoom out, Zoom in, ' +
      'Show all, Previous minimum, Find next minimum, Previous maximum, Find next maximum, row, column, channel, ' +
      'Copy value, Copy table, Values',
  );
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(320);

  // A control keeps the focus through the drawing that it causes.
  await page.getByLabel('Find next maximum').focus();
  for (let step = 0; step < 2; step++) await after(page.keyboard.press('Enter'));
  expect(await chosen()).toBe('[1, 2, 0, 1] = 50');
  await page.focus('nav [aria-current=true]');
  for (const key of ['ArrowRight', 'ArrowDown']) await after(page.keyboard.press(key));
  expect([await texts('h2'), await chosen()]).toEqual([['scores'], '[0, 0] = 0.5']);
});
