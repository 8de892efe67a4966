// Writes one S3 object: a single PUT where it fits in one part, else a multipart upload.
import { concatBytes, copyOf, encodeUtf8 } from '../bytes.js';
import { fail } from '../errors.js';
import { type Remote, type RemoteRequest, type Reply, RetryableFailure } from '../io/remote.js';
import { runEach } from '../io/tasks.js';
import { checkLimit } from '../limits.js';
import { errorCode, readAnswer, xmlText } from './s3-protocol.js';
import { type ByteParts, eachPart } from './volume.js';

export interface Upload {
  remote: Remote;
  url: URL;
  overwrite: boolean;
  signal: AbortSignal | undefined;
}

interface Part {
  /** From 1. */
  number: number;
  body: Uint8Array<ArrayBuffer>;
  last: boolean;
}

const PARTS_IN_FLIGHT = 3;
const CLEAN_UP_MS = 5000;

/** Parts of equal size, as some stores demand. Each is a copy: the caller's bytes may be shared, or be reused. */
async function* equalParts(source: ByteParts, partBytes: number, signal?: AbortSignal): AsyncGenerator<Part, void> {
  let number = 1;
  let held: Uint8Array[] = [];
  let room = partBytes;
  // The members of an array exist side by side, so they last until they are joined.
  const keep = Array.isArray(source) ? (bytes: Uint8Array) => bytes : copyOf;
  for await (const given of eachPart(source, signal)) {
    for (let rest = given; rest.length > 0; ) {
      if (room === 0) {
        checkLimit('uploadParts', number + 1, `the number of parts of ${partBytes} bytes (partBytes)`);
        yield { number: number++, body: concatBytes(held), last: false };
        held = [];
        room = partBytes;
      }
      const taken = keep(rest.subarray(0, room));
      held.push(taken);
      room -= taken.length;
      rest = rest.subarray(taken.length);
    }
  }
  yield { number, body: concatBytes(held), last: true };
}

function withQuery(url: URL, query: string): URL {
  return new URL(`?${query}`, url);
}

/** Sends the request that makes the object appear, on the condition that none is there unless it may be replaced. */
async function publish(upload: Upload, request: RemoteRequest, check: (reply: Reply) => Promise<unknown>) {
  const { remote, url, overwrite, signal } = upload;
  if (!overwrite) {
    const conditional = { ...request, headers: { ...request.headers, 'if-none-match': '*' } };
    const handle = async (reply: Reply) => (reply.status === 501 ? 'refused' : void (await check(reply)));
    if ((await remote.send(conditional, handle, [501])) !== 'refused') return;
    // This store has no conditional writes, so looking first is the best that can be done.
    const absent = async ({ status }: Reply) => status === 404 || fail('ALREADY_EXISTS', 'the file already exists');
    await remote.send({ method: 'HEAD', url, signal }, absent, [404]);
  }
  await remote.send(request, check);
}

/** S3 answers 200 before it joins the parts, and reports a later failure in the body. */
async function checkCompletion(reply: Reply): Promise<void> {
  const answer = await readAnswer(reply);
  if (answer.includes('</CompleteMultipartUploadResult>')) return;
  const code = errorCode(answer);
  if (code === 'PreconditionFailed') fail('ALREADY_EXISTS', 'the file already exists');
  throw new RetryableFailure(`the upload was not completed (${code ?? 'no result'})`);
}

async function uploadInParts(upload: Upload, parts: AsyncIterable<Part>): Promise<void> {
  const { remote, url, signal } = upload;
  const id = await remote.send(
    { method: 'POST', url: withQuery(url, 'uploads='), signal },
    async (reply) => xmlText(await readAnswer(reply), 'UploadId') || fail('IO', 'the answer has no UploadId'),
  );
  const query = `uploadId=${encodeURIComponent(id)}`;
  try {
    const entries: string[] = [];
    await runEach(parts, { width: PARTS_IN_FLIGHT, signal }, async ({ number, body }, stop) => {
      const tag = await remote.send(
        { method: 'PUT', url: withQuery(url, `partNumber=${number}&${query}`), body, signal: stop },
        async ({ headers }) =>
          headers.get('etag') ?? fail('IO', "no ETag came back; the bucket's CORS rules must expose it"),
      );
      const escaped = tag.replaceAll('&', '&amp;').replaceAll('<', '&lt;');
      entries[number - 1] = `<Part><PartNumber>${number}</PartNumber><ETag>${escaped}</ETag></Part>`;
    });
    const body = encodeUtf8(`<CompleteMultipartUpload>${entries.join('')}</CompleteMultipartUpload>`);
    const headers = { 'content-type': 'application/xml' };
    await publish(upload, { method: 'POST', url: withQuery(url, query), headers, body, signal }, checkCompletion);
  } catch (error) {
    // Parts that are left behind are paid for.
    const cleanUp = { method: 'DELETE', url: withQuery(url, query), signal: AbortSignal.timeout(CLEAN_UP_MS) } as const;
    await remote.send(cleanUp, readAnswer).catch(() => {});
    throw error;
  }
}

export async function uploadObject(upload: Upload, source: ByteParts, partBytes: number): Promise<void> {
  const { url, signal } = upload;
  const parts = equalParts(source, partBytes, signal);
  try {
    const first = (await parts.next()).value as Part;
    if (first.last) return await publish(upload, { method: 'PUT', url, body: first.body, signal }, readAnswer);
    const all = async function* () {
      yield first;
      yield* parts;
    };
    await uploadInParts(upload, all());
  } finally {
    parts.return().catch(() => {});
  }
}
