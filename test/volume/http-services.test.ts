// Presigned URLs, redirects and rate limits, as hosts of models have them.
import { encodeSafetensors } from 'tensorwire/formats';
import { httpVolume, openFile } from 'tensorwire/volume';
import { describe, expect, test } from 'vitest';
import { refusal } from '../support/errors.js';
import { corsFetch, counting, serve } from './support.js';

const TENSORS = Object.fromEntries(Array.from({ length: 6 }, (_, index) => [`t${index}`, counting([20_000], index)]));
const FILES = new Map([['model', encodeSafetensors(TENSORS)]]);
const SECRETS = { headers: { 'x-api-key': 'key', authorization: 'Bearer token' } };

const answer = (response, status, headers = {}) => response.writeHead(status, headers).end();
const secretsIn = ({ headers }) => [headers['x-api-key'], headers.authorization].filter(Boolean).length;

/** A hub that redirects to a signed address on another origin. A signature serves `uses` requests. */
async function hubAndCdn(uses = Number.POSITIVE_INFINITY) {
  const [left, seen] = [[], { hub: [], cdn: [] }];
  const cdn = await serve(FILES, {
    intercept(request, response) {
      seen.cdn.push(secretsIn(request));
      return left[request.url.split('=')[1]]-- <= 0 && answer(response, 403);
    },
  });
  const hub = await serve(FILES, {
    intercept(request, response) {
      seen.hub.push(secretsIn(request));
      if (request.url === '/old') return answer(response, 307, { location: 'model' });
      return answer(response, 302, { location: `${cdn.url}/model?signature=${left.push(uses) - 1}` });
    },
  });
  return { url: hub.url, seen };
}

async function expectAllTensors(url, options) {
  const file = await openFile(url, options);
  for (const name of file.names) expect((await file.read(name)).data.at(-1)).toBe(TENSORS[name].data.at(-1));
}

test('a presigned URL opens on a page that may not see Content-Range', async () => {
  const { url } = await serve(FILES, {
    intercept: ({ method }, response) => method !== 'GET' && answer(response, 403),
  });
  await expectAllTensors(`${url}/model`, { fetch: corsFetch });
});

describe('redirects', () => {
  test('take the headers along within the origin, and not beyond it', async () => {
    const { url, seen } = await hubAndCdn();
    await httpVolume(url, SECRETS).read('old', { length: 1 });
    expect(seen).toEqual({ hub: [2, 2], cdn: [0] });
  });

  test.each([{}, SECRETS])('are followed once for an open file (%#)', async (options) => {
    const { url, seen } = await hubAndCdn();
    await expectAllTensors(`${url}/model`, options);
    expect([seen.hub.length, seen.cdn]).toEqual([1, Array(7).fill(0)]);
  });

  test.each([
    [3, 3, 9],
    [1, 7, 9],
  ])('are followed again when a signature that serves %i requests is refused', async (uses, hub, cdn) => {
    const { url, seen } = await hubAndCdn(uses);
    await expectAllTensors(`${url}/model`, SECRETS);
    expect([seen.hub.length, seen.cdn.length]).toEqual([hub, cdn]);
  });

  test('are left to a browser, which hides their target', async () => {
    const { url } = await hubAndCdn();
    const onPage = async (href, init) => {
      const response = await fetch(href, init);
      return response.status === 302 ? { type: 'opaqueredirect', status: 0, headers: new Headers() } : response;
    };
    await expectAllTensors(`${url}/model`, { ...SECRETS, fetch: onPage });
  });

  test.each([
    ['/a', /more than 20 times/],
    ['data:,x', /no http or https URL/],
    ['http://[', /no http or https URL/],
  ])('to %s are refused', async (location, message) => {
    const { url } = await serve(FILES, { intercept: (_, response) => answer(response, 302, { location }) });
    await expect(httpVolume(url, SECRETS).read('a')).rejects.toThrow(refusal('IO', message));
  });
});

describe('a rate limit', () => {
  async function limited(seconds) {
    const ends = performance.now() + seconds * 1000 - 10;
    const ratelimit = `"pages";r=5;t=900, "resolvers";r=0;t=${seconds}`;
    const intercept = (_, response) => performance.now() < ends && answer(response, 429, { ratelimit });
    const { url, requests } = await serve(FILES, { intercept });
    return { volume: httpVolume(url, { retries: 1, retryDelayMs: 0 }), requests };
  }

  test('that ends soon is waited for', async () => {
    const { volume } = await limited(1);
    expect((await volume.read('model', { length: 1 })).bytes).toHaveLength(1);
  });

  test('that outlasts the retries is reported at once, with its length', async () => {
    const { volume, requests } = await limited(280);
    await expect(volume.read('model')).rejects.toThrow(refusal('IO', /429; it asks for a wait of 280 s$/));
    expect(requests).toHaveLength(1);
  });
});
