// Serves the pages / and /video.html, and the library's prebundled file. Any server of static files would do.
// Run it with: node examples/browser/serve.mjs [PORT]
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createRequire } from 'node:module';

const OWN_FILES = ['page.js', 'worker.js', 'video.html', 'video-page.js', 'video-worker.js'];
const FILES = new Map([
  ['/', new URL('index.html', import.meta.url)],
  ...OWN_FILES.map((name) => [`/${name}`, new URL(name, import.meta.url)]),
  ['/tensorwire.js', createRequire(import.meta.url).resolve('tensorwire/browser')],
]);

const server = createServer(({ url }, response) => {
  if (!FILES.has(url)) return response.writeHead(404).end();
  response.writeHead(200, {
    'content-type': url.endsWith('.js') ? 'text/javascript' : 'text/html',
    'content-security-policy': "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; media-src blob:",
    // These two let the page and its worker share memory. Without them each batch is copied once and transferred.
    'cross-origin-opener-policy': 'same-origin',
    'cross-origin-embedder-policy': 'require-corp',
  });
  response.end(readFileSync(FILES.get(url)));
});
server.listen(Number(process.argv[2] ?? 8080), '127.0.0.1', () => {
  console.log(`http://127.0.0.1:${server.address().port}/`);
});
