// What the page shows of each kind of value and file.
import { encode, tensor } from 'tensorwire';
import { writeArrow } from 'tensorwire/arrow';
import { encodeFrames } from 'tensorwire/formats';
import { folderVolume } from 'tensorwire/node';
import { writeObject } from 'tensorwire/volume';
import { expect, test } from 'vitest';
import { workspace } from '../../support/cli-files.js';
import { batch, browser, view } from './page.js';

/** A PNG, made by the browser, whose left and right halves have these colours. */
async function png(left, right) {
  const page = await browser.newPage();
  const url = await page.evaluate(
    (colours) => {
      const context = Object.assign(document.createElement('canvas'), { width: 8, height: 4 }).getContext('2d');
      for (const [half, fillStyle] of colours.entries())
        Object.assign(context, { fillStyle }).fillRect(4 * half, 0, 4, 4);
      return context.canvas.toDataURL();
    },
    [left, right],
  );
  await page.close();
  return Uint8Array.from(Buffer.from(url.split(',')[1], 'base64'));
}

test('shows images, heat maps, a histogram and values, and steps through batches and images', async () => {
  const { page, after, texts, colours, chosen, press } = await view(
    workspace().put('a.arrows', writeArrow([0, 1, 2].map(batch))),
  );
  expect(page.workers()).toHaveLength(1);
  expect(await page.textContent('#summary')).toMatch(/native dialect, 3 batches/);
  expect(await texts('nav .mono')).toEqual(['int8 2 × [?, 2]', 'uint8 [2, 3, 8, 8]', 'float32 [20, 20]']);
  expect(await colours(0, 0)).toEqual([[0, 10, 20, 255]]);

  await press('Next image');
  await press('Next batch');
  expect(await colours(0, 0)).toEqual([[31, 41, 51, 255]]);
  await after(page.getByLabel('Show as').selectOption('Heat map'));
  await after(page.getByLabel('channel').press('ArrowUp'));
  expect([await chosen(), await page.textContent('td')]).toEqual(['[1, 1, 0, 0] = 41', '41']);

  await after(page.click('nav >> text=scores'));
  await after(page.keyboard.press('ArrowRight'));
  expect(await page.getByLabel('Next batch').isDisabled()).toBe(true);
  expect(await texts('dd .mono')).toEqual(['0', '0', '1', '400', '200.5']);
  expect(await texts('.legend')).toEqual(['1400']);
  const { width, height } = await page.locator('.stage').boundingBox();
  await after(page.click('.stage', { position: { x: width - 3, y: height - 3 } }));
  expect([await chosen(), await texts('td.chosen')]).toEqual(['[19, 19] = 400', ['400']]);
  await after(page.click('td >> nth=0'));
  expect(await chosen()).toBe('[16, 16] = 337');

  await after(page.click('nav >> text=boxes'));
  expect(await texts('td')).toEqual(['1', '2']);
  await press('Next member');
  expect(await page.textContent('main')).toContain('no elements');
});

test.each(['pyarrow', 'native'])('steps through %s records with their image, mask and sentences', async (values) => {
  const [img, mask] = [await png('#002864', '#010a0a'), await png('#000', '#010101')];
  const records = ['the left one', '左の人'].map((sentence) => ({ img, mask, sents: [sentence, 'another'] }));
  const { page, after, texts, colours } = await view(await workspace().dataset('a.lmdb', records, { values }));
  expect(await texts('.cards h3')).toEqual(['img · 8 × 4', 'mask · 8 × 4', 'mask over image · 8 × 4']);
  expect((await colours(0, 0)).map(String)).toEqual(['0,40,100,255', '0,0,0,255', '0,40,100,255']);
  expect((await colours(7, 0)).map(String)).toEqual(['1,10,10,255', '255,255,255,255', '128,25,50,255']);
  await page.fill('header [type=number]', '1');
  await after(page.press('header [type=number]', 'Enter'));
  expect([await texts('h2'), await texts('dd')]).toEqual([['Record 1'], ['左の人\nanother']]);
});

test('names and text from a file stay text', async () => {
  const markup = '<img src=x onerror="document.title=1"><b>bold</b>';
  const { page, after, texts } = await view(
    await workspace().dataset('<i>a', [{ [markup]: markup }], { keys: [markup] }),
  );
  expect([await texts('h1'), await texts('dt'), await texts('dd')]).toEqual([['<i>a'], [markup], [markup]]);
  await after(page.click('nav button >> nth=1'));
  expect([await texts('h2'), await texts('pre')]).toEqual([[markup], [markup]]);
  expect(await page.locator('img, b, i').count()).toBe(0);
});

test('sorts and filters a long list of names, and says what it leaves out', async () => {
  const names = Array.from({ length: 600 }, (_, i) => [`layer.${599 - i}`, new Int8Array(1)]);
  const { page, after, texts } = await view(workspace().put('a', encode(new Map(names)).bytes), {
    address: '#overview',
  });
  const listed = () => texts('nav button span:first-child');
  expect(await listed()).toEqual(['Overview', ...Array.from({ length: 500 }, (_, i) => `layer.${i}`)]);
  expect(await texts('nav p, main p')).toEqual(Array(2).fill(expect.stringMatching(/first 500 of 600 names/)));
  await after(page.fill('#filter', ' R.599 '));
  expect([await listed(), await texts('dt')]).toEqual([['Overview', 'layer.599'], ['layer.599']]);
  await after(page.fill('#filter', 'bias'));
  expect(await texts('nav p')).toEqual(['No name contains “bias”.']);
});

test('shows a volume object and tensor frames', async () => {
  const { path, put } = workspace();
  const x = tensor(Int8Array.of(1, 2, 3, 4), [2, 2]);
  await writeObject(folderVolume(path('object')), x, { chunks: [1, 1] });
  const [meta, data] = encodeFrames(x);
  put('x.data', data);
  for (const file of [path('object'), put('x.meta', meta)]) {
    expect(await (await view(file)).texts('td')).toEqual(['1', '2', '3', '4']);
  }
});
