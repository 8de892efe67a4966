// The page of `tensorwire view`, served by the installed binary, in Chromium.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { tensor } from 'tensorwire';
import { afterAll, expect, onTestFinished } from 'vitest';
import { launchChromium } from '../../support/chromium.js';
import { installed } from '../../support/installed.js';

export const browser = await launchChromium();
afterAll(() => browser.close());

/** Opens the page of a file. The test fails on a script error or a breach of the content policy. */
export async function view(file, { address = '', ...options } = {}) {
  const server = spawn(installed().bin, ['view', file]);
  const closed = once(server, 'close');
  const [page, [url]] = await Promise.all([browser.newPage(options), once(server.stdout, 'data')]);
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('console', (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()));
  const stop = () => {
    server.kill();
    return closed;
  };
  onTestFinished(async () => {
    await page.close();
    expect([faults, await stop()]).toEqual([[], [0, null]]);
  });
  const after = async (action) => {
    await action;
    await page.waitForFunction(() => document.body.ariaBusy === 'false');
  };
  await after(page.goto(String(url).trim() + address));
  return {
    page,
    after,
    stop,
    texts: (selector) => page.locator(selector).allTextContents(),
    /** The index and the value of the chosen element. */
    chosen: () => page.textContent('output'),
    press: (name) => after(page.getByRole('button', { name, exact: true }).click()),
    /** The colour of one pixel in each picture. */
    colours: (x, y) =>
      page.$$eval('canvas', (all, at) => all.map((each) => [...each.getContext('2d').getImageData(...at, 1, 1).data]), [
        x,
        y,
      ]),
  };
}

/** A batch with two images, a matrix and a list. */
export const batch = (step) => ({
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
