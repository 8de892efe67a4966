// As much of S3 as the store uses, behind a `fetch`, for faults that a real server will not show on demand.
import { createHash } from 'node:crypto';
import { s3Volume } from 'tensorwire/volume';

export const CREDENTIALS = { accessKeyId: 'KEY-ID', secretAccessKey: 'SECRET-KEY', sessionToken: 'SESSION-TOKEN' };

const tagOf = (bytes) => `"${createHash('md5').update(bytes).digest('hex')}"`;
export const s3Error = (status, code) =>
  new Response(`<Error><Code>${code}</Code><Message>${Object.values(CREDENTIALS)}</Message></Error>`, { status });

function get(file, range) {
  if (!file) return s3Error(404, 'NoSuchKey');
  const etag = tagOf(file);
  if (!range) return new Response(file, { headers: { etag } });
  const [, first, last] = /(\d+)-(\d*)/.exec(range);
  const part = file.subarray(Number(first), last ? Number(last) + 1 : undefined);
  if (part.length === 0) return s3Error(416, 'InvalidRange');
  const headers = { etag, 'content-range': `bytes ${first}-${Number(first) + part.length - 1}/${file.length}` };
  return new Response(part, { status: 206, headers });
}

/** Answers the first `times` requests that `matches` picks with `respond`. */
export const failing =
  (matches, respond, times = Number.POSITIVE_INFINITY) =>
  (request, proceed) =>
    matches(request) && times-- > 0 ? respond(proceed) : proceed();

export const isCompletion = ({ method, url }) => method === 'POST' && url.searchParams.has('uploadId');

/** `intercept(request, proceed)` may answer in the server's place. */
export function fakeS3(intercept = (_request, proceed) => proceed(), options = {}) {
  const [files, uploads, requests] = [new Map(), new Map(), []];
  function answer({ method, url, headers, body }) {
    const [key, id] = [url.pathname, url.searchParams.get('uploadId')];
    if (method === 'GET' || method === 'HEAD') return get(files.get(key), headers.get('range'));
    if (method === 'DELETE') {
      (id ? uploads : files).delete(id ?? key);
      return new Response(null, { status: 204 });
    }
    if (url.searchParams.has('uploads')) {
      uploads.set(`a&b+${requests.length}`, []);
      return new Response(`<Result><UploadId>a&amp;b+${requests.length}</UploadId></Result>`);
    }
    if (method === 'PUT' && id) {
      uploads.get(id)[url.searchParams.get('partNumber') - 1] = body;
      return new Response(null, { headers: { etag: tagOf(body) } });
    }
    if (headers.has('x-amz-copy-source')) {
      files.set(key, files.get(headers.get('x-amz-copy-source')));
      return new Response('<CopyObjectResult></CopyObjectResult>');
    }
    if (headers.get('if-none-match') === '*' && files.has(key)) return s3Error(412, 'PreconditionFailed');
    files.set(key, id ? Buffer.concat(uploads.get(id)) : body);
    uploads.delete(id);
    return new Response(id && '<CompleteMultipartUploadResult></CompleteMultipartUploadResult>');
  }
  async function fetch(href, init) {
    const request = { ...init, url: new URL(href), headers: new Headers(init.headers) };
    requests.push(request);
    return intercept(request, () => answer(request));
  }
  const settings = { endpoint: 'http://127.0.0.1:1', bucket: 'b', partBytes: 5 * 2 ** 20, retryDelayMs: 0 };
  return { volume: s3Volume({ ...CREDENTIALS, ...settings, ...options, fetch }), files, uploads, requests };
}
