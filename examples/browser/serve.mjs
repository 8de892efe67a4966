// Serves the page, with the library's prebundled file beside it. Any server of static files would do.
// Run it with: node examples/browser/serve.mjs [PORT]
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createRequire } from 'node:module';

const FILES = new Map([
  ['/', new URL('index.html', import.meta.url)],
  ['/page.js', new URL('page.js', import.meta.url)],
  ['/worker.js', new URL('worker.js', import.meta.url)],
  ['/tensorwire.js', createRequire(import.meta.url).resolve('tensorwire/browser')],
]);

const server = createServer(({ url }, response) => {
  if (!FILES.has(url)) return response.writeHead(404).end();
  response.writeHead(200, {
    'content-type': url === '/' ? 'text/html' : 'text/javascript',
    'content-security-policy': "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'",
    // These two let the page and its worker share memory. Without them each batch is copied once and transferred.
    'cross-origin-opener-policy': 'same-origin',
    'cross-origin-embedder-policy': 'require-corp',
  });
  response.end(readFileSync(FILES.get(url)));
});
server.listen(Number(process.argv[2] ?? 8080), '127.0.0.1', () => {
  console.log(`http://127.0.0.1:${server.address().port}/`);
});
