import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import sharp from 'sharp';
import { decode, encode, tensor, unstack } from 'tensorwire';
import { readBatches } from 'tensorwire/node';
import { expect, onTestFinished, test } from 'vitest';
import { launchChromium } from '../support/chromium.ts';
import { consumerFolder, installed } from '../support/installed.ts';
import { ROOT } from '../support/tools.ts';
import { openSite } from './site.ts';
import { serveWorker } from './workerd.ts';

function copyExample(name) {
  const folder = consumerFolder(name);
  cpSync(join(ROOT, 'examples', name), folder, { recursive: true });
  return folder;
}

test('the pipeline crosses worker threads and a socket in order, and ends by itself', () => {
  const options = { cwd: copyExample('pipeline'), encoding: 'utf8', timeout: 60_000 };
  const lines = [0, 1, 2, 3, 4, 5].map((step) => {
    const ids = [0, 1, 2, 3].map((i) => step * 4 + i);
    const mean = ((step * 4 + 1.5) * 10) / 255;
    return `step ${step}: float32[4,3,224,224], mean ${mean.toFixed(2)}, labels ${ids.join(' ')}\n`;
  });
  expect(execFileSync(process.execPath, ['main.mjs'], options)).toBe(lines.join(''));
});

test("the page's worker turns canvas pixels and video frames into NCHW, from its own server and from a plain one", async () => {
  const folder = copyExample('browser');
  const server = spawn(process.execPath, ['serve.mjs', '0'], { cwd: folder, stdio: ['ignore', 'pipe', 'inherit'] });
  onTestFinished(() => void server.kill());
  const [url] = await once(createInterface(server.stdout), 'line');
  const browser = await launchChromium();
  onTestFinished(() => browser.close());
  const shown = (page) => page.locator('pre', { hasText: 'centre' }).textContent();
  const centres = 'centre of image 0: 1.0 0.4 0.0\ncentre of image 1: 0.0 0.2 0.8';

  const isolated = await browser.newPage();
  await isolated.goto(url);
  expect(await shown(isolated)).toBe(`float32[2,3,224,224], in shared memory\n${centres}`);

  await isolated.goto(`${url}video.html`);
  const laterFrame = isolated.locator('pre', { hasText: /^frame ([3-9]|\d\d)/ });
  expect(await laterFrame.textContent()).toMatch(/: float32\[1,3,320,320\], 70 rows of padding, centre 1.0 0.4 0.0$/);
  await isolated.close();

  cpSync(join(installed().packageRoot, 'dist/browser/tensorwire.js'), join(folder, 'tensorwire.js'));
  const { page, errors } = await openSite(browser, folder, {});
  expect(await shown(page)).toBe(`float32[2,3,224,224], by transfer\n${centres}`);
  expect(errors).toEqual([]);
});

test('a folder of photos becomes a file of batches, in order, and a damaged photo is named', async () => {
  const cwd = copyExample('photos');
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(join(ROOT, 'node_modules/sharp'), join(cwd, 'node_modules/sharp'));
  const folder = consumerFolder('pictures');
  const greys = Array.from({ length: 20 }, (_, i) => 10 * i + 10);
  for (const [i, grey] of greys.entries()) {
    const raw = { width: 30 + i, height: 40, channels: 1 + (i % 4) };
    const pixels = Buffer.alloc(raw.width * raw.height * raw.channels, grey);
    await sharp(pixels, { raw }).toFile(join(folder, `${100 + i}.png`));
  }
  const run = (output) => spawnSync(process.execPath, ['main.mjs', folder, output], { cwd, encoding: 'utf8' });
  expect(run('out.arrows')).toMatchObject({ status: 0, stderr: expect.stringContaining('#] 20 of 20') });
  const reds = [];
  for await (const batch of readBatches(join(cwd, 'out.arrows'))) {
    reds.push(...unstack(batch.tensor('pixels')).map(({ data }) => Math.round((data[0] * 0.229 + 0.485) * 255)));
  }
  expect(reds).toEqual(greys);
  writeFileSync(join(folder, 'cut.jpg'), 'not a photo');
  expect(run('bad.arrows')).toMatchObject({ status: 1, stderr: expect.stringContaining('cut.jpg') });
});

test('the edge handler answers a batch with a batch, and bad requests with their status', async () => {
  const { url } = await serveWorker(join(copyExample('edge'), 'worker.js'));
  const post = (body) => fetch(url, { method: 'POST', body });
  const images = tensor(Uint8Array.of(255, 0, 0, 255, 255, 0), [1, 1, 2, 3]);
  const bytes = encode({ images }, { meta: { id: 7 } }).copyBytes();

  const answer = decode(await (await post(bytes)).arrayBuffer());
  const [one, minusOne] = [0x3c00, 0xbc00];
  const data = Uint16Array.of(one, one, minusOne, one, minusOne, minusOne);
  expect(answer.toObject()).toEqual({ pixels: { dtype: 'float16', shape: [1, 3, 1, 2], data } });
  expect(answer.meta).toEqual({ id: 7 });

  const bad = [undefined, bytes.subarray(0, -4), Buffer.concat([bytes, bytes]), encode({ other: images }).bytes];
  for (const body of bad) expect((await post(body)).status).toBe(400);
  expect((await fetch(url)).status).toBe(405);
  expect((await post(encode({ images: new Uint8Array(5e6) }).bytes.subarray(0, 2000))).status).toBe(413);
});
