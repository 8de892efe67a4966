// The page of `tensorwire view`, served by the installed binary, in Chromium.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { encode, tensor } from 'tensorwire';
import { writeArrow } from 'tensorwire/arrow';
import { encodeFrames, encodeNpz } from 'tensorwire/formats';
import { folderVolume } from 'tensorwire/node';
import { writeObject } from 'tensorwire/volume';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { launchChromium } from '../support/chromium.js';
import { damaged, workspace } from '../support/cli-files.js';
import { installed } from '../support/installed.js';

const browser = await launchChromium();
afterAll(() => browser.close());

/** Opens the page of a file. The test fails on a script error or a breach of the content policy. */
async function view(file) {
  const server = spawn(installed().bin, ['view', file]);
  const page = await browser.newPage();
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('console', (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()));
  onTestFinished(async () => {
    await page.close();
    server.kill();
    expect([faults, await once(server, 'close')]).toEqual([[], [0, null]]);
  });
  const after = async (action) => {
    await action;
    await page.waitForSelector('body[aria-busy=false]');
  };
  await after(page.goto(String((await once(server.stdout, 'data'))[0])));
  return {
    page,
    after,
    texts: (selector) => page.locator(selector).allTextContents(),
    /** The colour of one pixel in each picture. */
    colours: (x, y) =>
      page.$$eval('canvas', (all, at) => all.map((each) => [...each.getContext('2d').getImageData(...at, 1, 1).data]), [
        x,
        y,
      ]),
  };
}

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

const batch = (step) => ({
  pixels: tensor(
    new Uint8Array(2 * 3 * 64).map((_, i) => 10 * Math.floor(i / 64) + step),
    [2, 3, 8, 8],
  ),
  scores: tensor(
    new Float32Array(400).map((_, i) => i + step / 2),
    [20, 20],
  ),
  boxes: [tensor(Int8Array.of(1, 2), [1, 2]), tensor(new Int8Array(0), [0, 2])],
});

test('shows images, heat maps, a histogram and values, and steps through batches', async () => {
  const { page, after, texts, colours } = await view(workspace().put('a.arrows', writeArrow([0, 1, 2].map(batch))));
  expect(page.workers()).toHaveLength(1);
  expect(await page.textContent('#summary')).toMatch(/native dialect, 3 batches/);
  expect(await texts('nav .mono')).toEqual(['uint8 [2, 3, 8, 8]', 'float32 [20, 20]', 'int8 2 × [?, 2]']);
  expect(await colours(0, 0)).toEqual([[0, 10, 20, 255]]);

  await after(page.getByLabel('axis 0').press('ArrowUp'));
  await after(page.click('#next'));
  expect(await colours(0, 0)).toEqual([[31, 41, 51, 255]]);
  await after(page.selectOption('#mode', 'Heat map'));
  expect(await page.getByLabel('axis 1').count()).toBe(1);

  await after(page.click('nav >> text=scores'));
  await after(page.keyboard.press('ArrowRight'));
  expect(await page.isDisabled('#next')).toBe(true);
  expect(await texts('dd')).toEqual(['1', '400', '200.5', '0']);
  expect(await texts('.legend')).toEqual(['1400']);
  expect(await page.locator('.histogram div').count()).toBe(45);
  await after(page.click('canvas', { position: { x: 335, y: 335 } }));
  expect(await texts('td')).toEqual(['400']);

  await after(page.click('nav >> text=boxes'));
  expect(await texts('td')).toEqual(['1', '2']);
  await after(page.getByLabel('member').press('ArrowUp'));
  expect(await page.textContent('main')).toContain('no elements');
});

test.each(['pyarrow', 'native'])('steps through %s records with their image, mask and sentences', async (values) => {
  const [img, mask] = [await png('#002864', '#010a0a'), await png('#000', '#010101')];
  const records = ['the left one', '左の人'].map((sentence) => ({ img, mask, sents: [sentence, 'another'] }));
  const { page, after, texts, colours } = await view(await workspace().dataset('a.lmdb', records, { values }));
  expect(await texts('.cards h3')).toEqual(['img · 8 × 4', 'mask · 8 × 4', 'mask over image · 8 × 4']);
  expect((await colours(0, 0)).map(String)).toEqual(['0,40,100,255', '0,0,0,255', '0,40,100,255']);
  expect((await colours(7, 0)).map(String)).toEqual(['1,10,10,255', '255,255,255,255', '128,25,50,255']);
  await page.fill('#index', '1');
  await after(page.press('#index', 'Enter'));
  expect([await texts('h2'), await texts('dd')]).toEqual([['Record 1'], ['左の人\nanother']]);
});

test('takes a dropped or picked file, and says what is wrong with a bad one', async () => {
  const { put, dataset } = workspace();
  const { page, after, texts } = await view(put('first', encode({}).bytes));
  const drop = async (name, bytes) => {
    const dataTransfer = await page.evaluateHandle(
      ([title, content]) => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([Uint8Array.from(content)], title));
        return transfer;
      },
      [name, [...bytes]],
    );
    await after(page.dispatchEvent('main', 'drop', { dataTransfer }));
  };
  await drop('b.npz', encodeNpz({ x: BigInt64Array.of(2n ** 53n + 1n) }, { compress: true }));
  expect([await texts('h1'), await texts('td')]).toEqual([['b.npz'], ['9007199254740993']]);
  await drop('notes.txt', Buffer.from('hello'));
  expect(await texts('[role=alert]')).toEqual([expect.stringMatching(/not in a known tensor format/)]);
  const buffer = readFileSync(await dataset('c', [{ n: 5 }]));
  await after(page.setInputFiles('#picker', { name: 'c.lmdb', mimeType: 'application/octet-stream', buffer }));
  expect(await texts('dd')).toEqual(['5']);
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

test('shows the sound batches of a damaged file, and names the others', async () => {
  const batches = ['good', 'flipped', 'cut'].map((word) => ({ x: Buffer.from(word) }));
  const bytes = damaged(writeArrow(batches, { checksum: true }), 'flipped').subarray(0, -20);
  const { page, after, texts } = await view(workspace().put('a', bytes));
  expect(await texts('td')).toHaveLength(4);
  for (const fault of [/^batch 1: .*checksum/i, /^batch 2: .*past the file's/]) {
    await after(page.click('#next'));
    expect(await texts('[role=alert]')).toEqual([expect.stringMatching(fault)]);
  }
});

test('filters a long list of names', async () => {
  const names = Array.from({ length: 600 }, (_, i) => [`layer.${i}`, new Int8Array(1)]);
  const { page, texts } = await view(workspace().put('a', encode(new Map(names)).bytes));
  expect(await texts('nav p')).toEqual(['100 more; use the filter']);
  await page.fill('#filter', 'R.599');
  expect(await texts('nav button span:first-child')).toEqual(['Overview', 'layer.599']);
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
