// Ranged reads over HTTP (RFC 9110, section 14). No conditional header is sent, because it would cost a browser
// a preflight request: readers compare the versions of the answers instead.

import { concatBytes } from '../bytes.js';
import { fail, quote } from '../errors.js';
import { checkLimit } from '../limits.js';
import { hasCode } from './range-reader.js';
import type { Remote, RemoteRequest, Reply } from './remote.js';
import { RetryableFailure } from './retry.js';
import { checkRange, type FileSource, type FillResult, type RangeOptions, scatter, totalLength } from './source.js';

/** Takes the bytes of a range as they arrive. A retry starts again at position 0. */
type Sink = (bytes: Uint8Array, position: number) => void;

/** Sends a GET for one file, and gives the reply to `handle`. A 416 counts as a reply. */
type Get = <T>(request: Pick<RemoteRequest, 'headers' | 'signal'>, handle: (reply: Reply) => Promise<T>) => Promise<T>;

/** Keeps the address that a redirect led to, which saves a request for each range, until that address is refused. */
function getterOf(remote: Remote, url: URL): Get {
  let kept: { url: URL; hasServed: boolean } | undefined;
  let uselessCount = 0;
  return async ({ headers, signal }, handle) => {
    const tried = kept;
    if (tried) {
      try {
        const result = await remote.send({ method: 'GET', url: tried.url, headers, signal }, handle, [416]);
        tried.hasServed = true;
        return result;
      } catch (error) {
        if (!hasCode(error, 'IO') && !hasCode(error, 'NOT_FOUND')) throw error;
        if (kept === tried) {
          kept = undefined;
          uselessCount = tried.hasServed ? 0 : uselessCount + 1;
        }
      }
    }
    const keepAndHandle = (reply: Reply) => {
      // Addresses that keep failing at their first reuse are signed for one request each.
      if (uselessCount < 2 && reply.movedTo) kept ??= { url: reply.movedTo, hasServed: false };
      return handle(reply);
    };
    return remote.send({ method: 'GET', url, headers, signal }, keepAndHandle, [416]);
  };
}

function versionOf(headers: Headers): string | undefined {
  return headers.get('etag')?.replace(/^W\//, '') ?? headers.get('last-modified') ?? undefined;
}

function encodingOf(headers: Headers): string | undefined {
  const encoding = headers.get('content-encoding') ?? 'identity';
  return encoding.toLowerCase() === 'identity' ? undefined : encoding;
}

/** The body's length, if the server gives it and it counts the bytes that we see. */
function statedLength(headers: Headers): number | undefined {
  const text = headers.get('content-length') ?? '';
  return /^\d{1,15}$/.test(text) && !encodingOf(headers) ? Number(text) : undefined;
}

/** Passes on `length` bytes after the first `skip`. Returns how many the body had, or a count past those. */
async function drain(reply: Reply, skip: number, length: number, sink: Sink): Promise<number> {
  let seen = 0;
  while (seen <= skip + length) {
    const piece = await reply.next();
    if (!piece) break;
    const wanted = piece.subarray(Math.max(skip - seen, 0), skip + length - seen);
    if (wanted.length > 0) sink(wanted, Math.max(seen - skip, 0));
    seen += piece.length;
    if (seen <= skip) checkSkipped(seen);
  }
  return seen;
}

function checkSkipped(count: number): void {
  checkLimit('ignoredRangeBytes', count, 'the server ignores Range, and the number of bytes to throw away');
}

/** A 200: the whole file, whatever was asked. */
async function takeFromWhole(reply: Reply, offset: number, length: number, sink: Sink): Promise<FillResult> {
  const stated = statedLength(reply.headers);
  if (stated !== undefined) checkSkipped(Math.min(offset, stated));
  const seen = await drain(reply, offset, length, sink);
  const ended = seen <= offset + length;
  if (ended && seen < (stated ?? 0)) throw new RetryableFailure(`the body ended after ${seen} of ${stated} bytes`);
  return { bytesRead: Math.min(Math.max(seen - offset, 0), length), size: ended ? seen : stated };
}

/** A 206. Across origins a browser may hide Content-Range and Content-Encoding, but never Content-Length. */
async function takePartial(reply: Reply, offset: number, length: number, sink: Sink): Promise<FillResult> {
  const encoding = encodingOf(reply.headers);
  if (encoding) fail('UNSUPPORTED', `the server compressed a range as ${quote(encoding)}; serve the file as it is`);
  const range = reply.headers.get('content-range');
  let expected = statedLength(reply.headers);
  let size: number | undefined;
  if (range !== null) {
    const [, first, last, total] = (/^bytes (\d{1,15})-(\d{1,15})\/(\d{1,15}|\*)$/i.exec(range) ?? []).map(Number);
    size = Number.isNaN(total) ? undefined : total;
    expected = last - first + 1;
    if (first !== offset || expected < 1 || expected > length || last >= (size ?? Number.POSITIVE_INFINITY)) {
      fail('IO', `asked for ${rangeHeader(offset, length)}, but the server sent ${quote(range)}`);
    }
  }
  const seen = await drain(reply, 0, expected ?? length, sink).catch((error) => {
    // A browser that hides Content-Encoding still fails to inflate part of a gzip stream.
    if (range !== null || !(error instanceof RetryableFailure)) throw error;
    throw new RetryableFailure(`${error.message}, or the range is compressed`);
  });
  const most = Math.min(expected ?? length, length);
  if (seen > most) fail('IO', `the server sent more than the ${most} bytes of a range; is it compressed?`);
  if (seen < (expected ?? 0)) throw new RetryableFailure(`the body ended after ${seen} of ${expected} bytes`);
  return { bytesRead: seen, size };
}

function rangeHeader(offset: number, length: number): string {
  return `bytes=${offset}-${Number.isFinite(length) ? offset + length - 1 : ''}`;
}

function fetchOnce(get: Get, offset: number, length: number, sink: Sink, signal?: AbortSignal) {
  const headers: Record<string, string> = { 'accept-encoding': 'identity' };
  if (offset > 0 || Number.isFinite(length)) headers.range = rangeHeader(offset, length);
  return get({ headers, signal }, async (reply): Promise<FillResult> => {
    const version = versionOf(reply.headers);
    if (reply.status === 200) return { ...(await takeFromWhole(reply, offset, length, sink)), version };
    if (reply.status === 206) return { ...(await takePartial(reply, offset, length, sink)), version };
    if (reply.status !== 416) fail('IO', `the server answered ${reply.status}, not 200 or 206`);
    const total = /^bytes \*\/(\d{1,15})$/i.exec(reply.headers.get('content-range') ?? '')?.[1];
    // No version, since the ETag of a 416 may be that of its error page.
    return { bytesRead: 0, size: total ? Number(total) : offset === 0 ? 0 : undefined };
  });
}

/** A server may send less of a range than was asked for; the rest is then asked for again. */
async function fetchRange(get: Get, options: RangeOptions, sink: Sink): Promise<FillResult> {
  const { offset, length } = checkRange(options);
  // HTTP has no empty range.
  const first = await fetchOnce(get, offset, length || 1, length ? sink : () => {}, options.signal);
  const wanted = Math.min(length, Math.max((first.size ?? offset + first.bytesRead) - offset, 0));
  for (let done = first.bytesRead; done < wanted; ) {
    const start = done;
    const shifted: Sink = (bytes, position) => sink(bytes, start + position);
    const more = await fetchOnce(get, offset + start, wanted - start, shifted, options.signal);
    if (more.version !== first.version || more.size !== first.size || more.bytesRead === 0) {
      fail('CHANGED', `the file changed after ${start} bytes of a range were read`);
    }
    done += more.bytesRead;
  }
  return { ...first, bytesRead: Math.max(wanted, Math.min(first.bytesRead, length)) };
}

/** A file on a server, as a FileSource. */
export function remoteFile(remote: Remote, url: URL): Required<FileSource> {
  const get = getterOf(remote, url);
  return {
    async read(options = {}) {
      // Memory follows what arrives, not what a header claims.
      const pieces: { bytes: Uint8Array; position: number }[] = [];
      const keepBefore = (position: number) => {
        while (pieces.length > 0 && pieces[pieces.length - 1].position >= position) pieces.pop();
      };
      const { bytesRead, ...state } = await fetchRange(get, options, (bytes, position) => {
        keepBefore(position);
        pieces.push({ bytes, position });
      });
      keepBefore(bytesRead);
      return { bytes: concatBytes(pieces.map(({ bytes }) => bytes)), ...state };
    },
    async readInto(targets, options) {
      const sink: Sink = (bytes, position) => scatter(bytes, targets, position);
      return fetchRange(get, { ...options, length: totalLength(targets) }, sink);
    },
  };
}

/**
 * A file's size, for where a browser hides Content-Range. It starts a GET of the whole file and drops the body,
 * because a presigned URL does not allow HEAD.
 */
export function remoteSize(remote: Remote, url: URL, signal?: AbortSignal): Promise<number | undefined> {
  // With a Range header a browser asks for the file uncompressed.
  const headers = { 'accept-encoding': 'identity', range: 'bytes=0-' };
  return remote.send({ method: 'GET', url, headers, signal }, async (reply) => statedLength(reply.headers));
}
