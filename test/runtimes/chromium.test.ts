import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'vite';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { launchChromium } from '../support/chromium.ts';
import { consumerFolder, installed } from '../support/installed.ts';
import { copySuite, useSuite } from './harness.ts';
import { openSite, unbundled } from './site.ts';

const { origins, expected } = useSuite();
const sites = {};
let browser = null;

async function bundledByVite() {
  const root = join(copySuite(), 'hosts');
  await build({ root, configFile: false, logLevel: 'error' });
  return { folder: join(root, 'dist') };
}

beforeAll(async () => {
  browser = await launchChromium();
  sites['bundled by Vite'] = await bundledByVite();
  sites.unbundled = unbundled(copySuite());
});
afterAll(() => browser?.close());

async function open(site, options) {
  const { folder, path } = sites[site];
  const { page, errors } = await openSite(browser, folder, { path, connect: Object.values(origins), ...options });
  expect(errors).toEqual([]);
  const run = (place, ...call) => page.evaluate(([place, call]) => window.runIn[place](...call), [place, call]);
  return { run, errors };
}

describe.each(['bundled by Vite', 'unbundled'])('%s', (site) => {
  describe.each(['page', 'worker'])('a %s', (place) => {
    test.each([true, false])('passes the shared suite with the same bytes, isolated: %s', async (isolated) => {
      const { run, errors } = await open(site, { isolated });
      const report = await run(place, 'runHere', origins);
      expect(report).toEqual({ results: expected(), isolated, violations: [], refuses: ['strings'] });
      expect(errors).toEqual([]);
    });

    test("loads without 'wasm-unsafe-eval', and then fails with WASM_UNAVAILABLE", async () => {
      const { run } = await open(site, { wasm: false });
      expect(await run(place, 'tryEncode')).toBe('WASM_UNAVAILABLE');
    });
  });
});

test('16 workers that release nothing encode at once, and leave the page memories of its own', async () => {
  const { run } = await open('unbundled', { isolated: true });
  const seeds = Array.from({ length: 16 }, (_, i) => i);
  const resultOf = (seed) => ({ values: Array.from({ length: 9 }, (_, i) => seed + 10 * i), lastWasPooled: true });
  expect(await Promise.all(seeds.map((seed) => run('worker', 'hoard', seed)))).toEqual(seeds.map(resultOf));
  expect(await run('page', 'hoard', 16)).toEqual(resultOf(16));
});

test('the core and channels load from dist/ as it is', async () => {
  const folder = consumerFolder('plain');
  cpSync(join(installed().packageRoot, 'dist'), join(folder, 'dist'), { recursive: true });
  writeFileSync(join(folder, 'index.html'), '<script type="module" src="page.js"></script>');
  writeFileSync(
    join(folder, 'page.js'),
    `import { encode } from './dist/index.js';
     import { openChannel } from './dist/worker.js';
     const { port1, port2 } = new MessageChannel();
     openChannel(port1).send(encode({ x: Int8Array.of(1, 2) }));
     for await (const batch of openChannel(port2)) document.body.textContent = 'got ' + batch.tensor('x').data;`,
  );
  const { page } = await openSite(browser, folder, {});
  expect(await page.getByText('got').textContent()).toBe('got 1,2');
});
