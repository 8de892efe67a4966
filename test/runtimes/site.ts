import { cpSync } from 'node:fs';
import { extname, join } from 'node:path';
import { json } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { installed } from '../support/installed.ts';
import { rangeServer } from '../support/range-server.ts';

const TYPES = { '.html': 'text/html', '.js': 'text/javascript', '.wasm': 'application/wasm' };

/** Makes a copy of the suite use the prebundled file. Only that is copied, so it cannot lean on the rest of the package. */
export function unbundled(folder) {
  cpSync(join(installed().packageRoot, 'dist/browser/tensorwire.js'), join(folder, 'suite/library.js'));
  return { folder, path: 'hosts/index.html' };
}

/**
 * Serves a folder until the test ends, under a policy that allows only the site's own scripts and, unless `wasm` is off,
 * compiling WASM. `connect` lists other origins that it may fetch from. `report` is the first JSON that a page posts.
 */
export async function serveSite(folder, { path = 'index.html', isolated = false, wasm = true, connect = [] }) {
  const scripts = wasm ? "'self' 'wasm-unsafe-eval'" : "'self'";
  const policy = `default-src 'none'; script-src ${scripts}; img-src 'self'; connect-src 'self' ${connect.join(' ')}`;
  let takeReport;
  const report = new Promise((resolve) => {
    takeReport = resolve;
  });
  const server = await rangeServer(folder, {
    async intercept(request, response) {
      if (request.method === 'POST') {
        takeReport(await json(request));
        return response.end();
      }
      response.setHeader('content-type', TYPES[extname(request.url.split('?')[0])] ?? 'application/octet-stream');
      response.setHeader('content-security-policy', policy);
      if (!isolated) return;
      response.setHeader('cross-origin-opener-policy', 'same-origin');
      response.setHeader('cross-origin-embedder-policy', 'require-corp');
    },
  });
  onTestFinished(server.close);
  return { url: `${server.url}/${path}`, report };
}

/** Serves a folder, and opens its page in Chromium. `errors` gathers what the page leaves uncaught. */
export async function openSite(browser, folder, options) {
  const { url } = await serveSite(folder, options);
  const page = await browser.newPage();
  onTestFinished(() => page.close());
  const errors = [];
  page.on('pageerror', (error) => errors.push(String(error)));
  await page.goto(url);
  return { page, errors };
}
