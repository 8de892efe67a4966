// Opening other files, and what the page says when a file or its server goes wrong.
import { readFileSync } from 'node:fs';
import { encode } from 'tensorwire';
import { writeArrow } from 'tensorwire/arrow';
import { encodeNpy, encodeNpz, encodeSafetensors } from 'tensorwire/formats';
import { expect, test } from 'vitest';
import { damaged, workspace } from '../../support/cli-files.js';
import { view } from './page.js';

/** Drops a path as a file manager would. */
async function drop(page, path) {
  const session = await page.context().newCDPSession(page);
  const data = { items: [], files: [path], dragOperationsMask: 1 };
  for (const type of ['dragEnter', 'dragOver', 'drop'])
    await session.send('Input.dispatchDragEvent', { type, x: 600, y: 400, data });
}

/** Large enough that each name is fetched only when it is chosen. */
const weights = (value) =>
  encodeSafetensors({ a: new Uint8Array(200_000).fill(value), b: new Uint8Array(200_000).fill(value + 1) });

test('takes a dropped or picked file, and says plainly what is wrong with a bad one', async () => {
  const { folder, put, dataset } = workspace();
  const { page, after, texts } = await view(put('first', encode({}).bytes));
  await after(drop(page, put('b.npz', encodeNpz({ x: BigInt64Array.of(2n ** 53n + 1n) }, { compress: true }))));
  expect([await texts('h1'), await texts('td')]).toEqual([['b.npz'], ['9007199254740993']]);
  await after(drop(page, folder));
  expect(await page.textContent('#notice')).toMatch(/is a folder, and this page opens only single files/);
  await after(drop(page, put('notes.txt', 'hello')));
  expect(await page.textContent('.error')).toMatch(/not in a known tensor format/);
  const values = new Float32Array(1000);
  const whole = [
    weights(1),
    encodeNpy(values),
    encodeNpz({ values }),
    encode({ values }).bytes,
    readFileSync(await dataset('whole', [{ values }])),
  ];
  for (const [place, bytes] of whole.entries()) {
    await after(drop(page, put(`cut${place}`, bytes.subarray(0, -1000))));
    expect.soft(await page.textContent('main')).toMatch(/^The file is cut short/);
  }
  await after(page.setInputFiles('#picker', await dataset('c.lmdb', [{ n: 5 }])));
  expect([await texts('dd'), await page.textContent('#notice')]).toEqual([['5'], '']);
});

test('opens the same file again, and keeps the view', async () => {
  const { put } = workspace();
  const { page, after, chosen } = await view(put('first', encode({}).bytes));
  const pick = async (name) => {
    const [chooser] = await Promise.all([page.waitForEvent('filechooser'), page.getByRole('button', { name }).click()]);
    await after(chooser.setFiles(path));
  };
  const path = put('w', weights(1));
  await pick('Open…');
  await after(page.click('nav >> text=b >> nth=-1'));
  put('w', weights(5));
  await pick('Open it again');
  expect([await chosen(), await page.textContent('#notice')]).toEqual(['[0] = 6', '']);
  await after(page.reload());
  expect(await page.textContent('.error')).toMatch(/cannot open “w” by itself after a reload/);
  await pick('Open it again');
  expect(await chosen()).toBe('[0] = 6');
});

test('offers to reload a file that was rewritten, and says when the server has stopped', async () => {
  const { put } = workspace();
  const { page, after, chosen, press, stop } = await view(put('w', weights(1)));
  put('w', weights(3));
  await page.waitForSelector('#notice >> text=has changed');
  await after(page.click('nav button >> nth=2'));
  expect(await page.textContent('main')).toBe('');
  await press('Reload');
  expect([await chosen(), await page.textContent('#notice')]).toEqual(['[0] = 4', '']);

  put('w', weights(5).subarray(0, 300_000));
  await press('Reload');
  expect(await page.textContent('.error')).toMatch(/^The file is cut short/);
  put('w', 'hello');
  await press('Reload');
  expect(await page.textContent('.error')).toMatch(/not in a known tensor format/);
  put('w', weights(7));
  await press('Try again');
  expect(await chosen()).toBe('[0] = 8');

  await stop();
  await after(page.click('nav button >> nth=1'));
  expect(await page.textContent('#notice')).toMatch(/^The server has stopped/);
  expect(await page.textContent('body')).not.toMatch(/CORS|fetch/);
});

test('shows the sound batches of a damaged file, and names the others', async () => {
  const batches = ['good', 'flipped', 'cut'].map((word) => ({ x: Buffer.from(word) }));
  const bytes = damaged(writeArrow(batches, { checksum: true }), 'flipped').subarray(0, -20);
  const { texts, press } = await view(workspace().put('a', bytes));
  expect(await texts('td')).toHaveLength(4);
  for (const fault of [/^batch 1: .*checksum/i, /cut short.*\nbatch 2: .*past the file's/]) {
    await press('Next batch');
    expect(await texts('.error')).toEqual([expect.stringMatching(fault)]);
  }
});
