// The stores that only an edge worker or a page has, under the contract of every volume.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { Miniflare } from 'miniflare';
import { expect, onTestFinished, test } from 'vitest';
import { launchChromium } from '../support/chromium.ts';
import { installed } from '../support/installed.ts';
import { tempFolder } from '../support/temp.ts';
import { openSite } from './site.ts';

const HERE = join(import.meta.dirname, 'stores');
const ALL_PASSED = { passed: 16, failed: {} };

/** Bundles a host with the installed package. The contract's helpers also import a server, which it never starts. */
async function bundled(host, conditions) {
  const folder = tempFolder();
  const redirect = {
    name: 'redirect',
    setup(bundler) {
      const { project } = installed();
      bundler.onResolve({ filter: /^vitest$/ }, () => ({ path: join(HERE, 'vitest-shim.js') }));
      bundler.onResolve({ filter: /^node:/ }, ({ path }) => ({ path, external: true, sideEffects: false }));
      bundler.onResolve({ filter: /^tensorwire/ }, ({ path, kind, resolveDir }) =>
        resolveDir === project ? undefined : bundler.resolve(path, { kind, resolveDir: project }),
      );
    },
  };
  const options = { bundle: true, format: 'esm', loader: { '.wasm': 'copy' }, logLevel: 'error', plugins: [redirect] };
  await build({ ...options, entryPoints: [join(HERE, host)], outfile: join(folder, 'main.js'), conditions });
  return folder;
}

test('r2Volume keeps the contract in workerd', async () => {
  const folder = await bundled('r2.js', ['workerd', 'worker', 'browser']);
  const miniflare = new Miniflare({
    // Without this, it fetches a sample of request properties from Cloudflare.
    cf: false,
    host: '127.0.0.1',
    modules: true,
    modulesRoot: folder,
    modulesRules: [{ type: 'CompiledWasm', include: ['**/*.wasm'] }],
    scriptPath: join(folder, 'main.js'),
    compatibilityDate: '2026-04-01',
    r2Buckets: ['BUCKET'],
  });
  onTestFinished(() => miniflare.dispose());
  expect(await (await fetch(await miniflare.ready)).json()).toEqual(ALL_PASSED);
});

test('directoryVolume keeps the contract in Chromium, and its object when the page goes during an overwrite', async () => {
  const folder = await bundled('directory.js', ['browser']);
  writeFileSync(join(folder, 'index.html'), '<script type="module" src="main.js"></script>');
  const browser = await launchChromium();
  onTestFinished(() => browser.close());
  const { page, errors } = await openSite(browser, folder, { isolated: true });
  const run = (action) => page.evaluate((name) => window.actions[name](), action);
  expect(errors).toEqual([]);
  expect(await run('runContract')).toEqual(ALL_PASSED);
  await run('stall');
  await page.reload();
  await expect.poll(() => page.evaluate(async () => (await navigator.locks.query()).held)).toEqual([]);
  expect(await run('readAndReplace')).toEqual({ data: [0, 1, 2, 3], names: ['.meta', '0,0.dat'] });
});
