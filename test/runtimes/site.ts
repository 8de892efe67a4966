import { extname } from 'node:path';
import { onTestFinished } from 'vitest';
import { rangeServer } from '../support/range-server.ts';

const TYPES = { '.html': 'text/html', '.js': 'text/javascript', '.wasm': 'application/wasm' };

/**
 * Opens a folder's page, under a policy that allows only the site's own scripts and, unless `wasm` is off, compiling
 * WASM. `connect` lists other origins that it may fetch from. `errors` gathers what the page leaves uncaught.
 */
export async function openSite(browser, folder, { path = 'index.html', isolated = false, wasm = true, connect = [] }) {
  const scripts = wasm ? "'self' 'wasm-unsafe-eval'" : "'self'";
  const policy = `default-src 'none'; script-src ${scripts}; connect-src 'self' ${connect.join(' ')}`;
  const server = await rangeServer(folder, {
    intercept(request, response) {
      response.setHeader('content-type', TYPES[extname(request.url)] ?? 'application/octet-stream');
      response.setHeader('content-security-policy', policy);
      if (!isolated) return;
      response.setHeader('cross-origin-opener-policy', 'same-origin');
      response.setHeader('cross-origin-embedder-policy', 'require-corp');
    },
  });
  const page = await browser.newPage();
  onTestFinished(async () => {
    await page.close();
    await server.close();
  });
  const errors = [];
  page.on('pageerror', (error) => errors.push(String(error)));
  await page.goto(`${server.url}/${path}`);
  return { page, errors };
}
