// Writes one S3 object: a single PUT where it fits in one part, else a multipart upload.

import { encodeUtf8 } from '../bytes.js';
import { fail } from '../errors.js';
import { describeUrl, type Remote, type RemoteRequest, type Reply, readAnswer } from '../io/remote.js';
import { RetryableFailure } from '../io/retry.js';
import { errorCode, xmlText } from './s3-protocol.js';
import { type Uploader, uploadFile } from './upload-parts.js';
import type { ByteParts } from './volume.js';

export interface Upload {
  remote: Remote;
  url: URL;
  overwrite: boolean;
  /** Whether the service is known to refuse a write with If-None-Match where there is a file. Some ignore it. */
  honoursConditions: boolean;
  signal: AbortSignal | undefined;
}

const CLEAN_UP_MS = 5000;
const CONFLICT = 'ConditionalRequestConflict';

const refuseExisting = (): never => fail('ALREADY_EXISTS', 'the file already exists');

/** Fails if the file is there. It asks for one byte, since the answer to a HEAD cannot say why it was refused. */
function checkAbsent({ remote, url, signal }: Upload, takenAsAbsent: number[]): Promise<unknown> {
  const check = async ({ status }: Reply) => takenAsAbsent.includes(status) || refuseExisting();
  return remote.send({ method: 'GET', url, headers: { range: 'bytes=0-0' }, signal }, check, [416, ...takenAsAbsent]);
}

/** Sends the request that makes the object appear, on the condition that none is there unless it may be replaced. */
async function publish<T>(
  upload: Upload,
  request: RemoteRequest,
  check: (reply: Reply) => Promise<T>,
  accepted: string[] = [],
): Promise<T> {
  const { remote, overwrite, honoursConditions } = upload;
  if (!overwrite) {
    // A key that may only write gets 403, and has the condition alone to go by.
    if (!honoursConditions) await checkAbsent(upload, [404, 403]);
    const conditional = { ...request, headers: { ...request.headers, 'if-none-match': '*' } };
    const handle = async (reply: Reply) =>
      reply.status === 501 || reply.errorName === 'NotImplemented' ? undefined : { result: await check(reply) };
    const sent = await remote.send(conditional, handle, [501, 'NotImplemented', ...accepted]);
    if (sent) return sent.result;
    // This store has no conditional writes, so looking first is the best that can be done.
    await checkAbsent(upload, [404]);
  }
  return remote.send(request, check, accepted);
}

/** False after a conflict with another request. S3 answers 200 before it joins the parts, and may fail in the body. */
async function isCompleted(reply: Reply): Promise<boolean> {
  const answer = await readAnswer(reply);
  if (answer.includes('</CompleteMultipartUploadResult>')) return true;
  const code = reply.errorName ?? errorCode(answer);
  if (code === CONFLICT) return false;
  if (code === 'PreconditionFailed') refuseExisting();
  throw new RetryableFailure(`the upload was not completed (${code ?? 'no result'})`);
}

const readTag = async ({ headers }: Reply): Promise<string> =>
  headers.get('etag') ?? fail('IO', "no ETag came back; the bucket's CORS rules must expose it");

async function beginParts(upload: Upload, canRestart: boolean): ReturnType<Uploader<string>['beginParts']> {
  const { remote, url, signal } = upload;
  const id = await remote.send(
    { method: 'POST', url: new URL('?uploads=', url), signal },
    async (reply) => xmlText(await readAnswer(reply), 'UploadId') || fail('IO', 'the answer has no UploadId'),
  );
  const query = `uploadId=${encodeURIComponent(id)}`;
  const own = new URL(`?${query}`, url);
  return {
    async put({ number, body }, stop) {
      const partUrl = new URL(`?partNumber=${number}&${query}`, url);
      const tag = await remote.send({ method: 'PUT', url: partUrl, body, signal: stop }, readTag);
      const escaped = tag.replaceAll('&', '&amp;').replaceAll('<', '&lt;');
      return `<Part><PartNumber>${number}</PartNumber><ETag>${escaped}</ETag></Part>`;
    },
    async complete(entries) {
      const body = encodeUtf8(`<CompleteMultipartUpload>${entries.join('')}</CompleteMultipartUpload>`);
      const headers = { 'content-type': 'application/xml' };
      if (await publish(upload, { method: 'POST', url: own, headers, body, signal }, isCompleted, [CONFLICT])) return;
      // After a conflict S3 will not complete this upload, however often it is asked.
      const message = `the upload to ${describeUrl(url)} met another request for that file (${CONFLICT})`;
      if (canRestart) throw new RetryableFailure(message);
      fail('IO', `${message}; it must start again, and its parts cannot be read twice`);
    },
    abort: () => remote.send({ method: 'DELETE', url: own, signal: AbortSignal.timeout(CLEAN_UP_MS) }, readAnswer),
  };
}

/** Stores a file, whole or not at all. */
export function uploadObject(upload: Upload, source: ByteParts, partBytes: number | undefined): Promise<unknown> {
  const { remote, url, signal } = upload;
  const uploader: Uploader<string> = {
    whole: (body) => publish(upload, { method: 'PUT', url, body, signal }, readAnswer),
    beginParts: () => beginParts(upload, Array.isArray(source)),
  };
  return remote.retrying(signal, () => uploadFile(source, { partBytes, signal }, uploader));
}

/** Has the service copy a file, given as `/bucket/key`. False where it will not, as for one of over 5 GiB. */
export async function copyObject(remote: Remote, from: string, url: URL, signal: AbortSignal): Promise<boolean> {
  const isCopied = async (reply: Reply) => (await readAnswer(reply)).includes('</CopyObjectResult>');
  const headers = { 'x-amz-copy-source': from };
  return remote.send({ method: 'PUT', url, headers, signal }, isCopied).catch(() => false);
}
