// Gathers the body of a request or a response from the network, up to a size.
import { alignUp, concatBytes } from '../bytes.js';
import { Puller } from '../codec/puller.js';
import { fail, quote, TensorwireError, wholeNumber } from '../errors.js';
import { checkLimit } from '../limits.js';

/** A decompressor may inflate a whole piece at once, so it is given small ones. */
const COMPRESSED_PIECE_BYTES = 2 ** 14;
/** The longest body that is read and thrown away before a refusal. */
const MOST_DISCARDED_BYTES = 2 ** 28;

/** Checks the `maxBytes` option. */
export function checkMaxBytes(maxBytes: unknown): number {
  const checked = wholeNumber('maxBytes', maxBytes, 1);
  checkLimit('messageBytes', checked, 'maxBytes');
  return checked;
}

function checkSize(byteLength: number, maxBytes: number): void {
  if (byteLength > maxBytes)
    fail('LIMIT_EXCEEDED', `the body is longer than the ${maxBytes} bytes that maxBytes allows`);
}

/** Joins the pieces so that what follows the JSON is aligned, whatever the JSON's length. */
export async function receive(
  next: () => Promise<Uint8Array | undefined>,
  maxBytes: number,
  headerLength = 0,
): Promise<Uint8Array<ArrayBuffer>> {
  const padding = alignUp(headerLength, 8) - headerLength;
  const pieces: Uint8Array[] = [new Uint8Array(padding)];
  let byteLength = 0;
  for (let piece = await next(); piece; piece = await next()) {
    byteLength += piece.length;
    checkSize(byteLength, maxBytes);
    pieces.push(piece);
  }
  return concatBytes(pieces).subarray(padding);
}

async function receiveStream(
  stream: ReadableStream<Uint8Array> | null,
  fault: string,
  maxBytes: number,
  headerLength?: number,
): Promise<Uint8Array<ArrayBuffer>> {
  const puller = new Puller<Uint8Array>(stream ?? [], undefined);
  try {
    return await receive(async () => (await puller.next()).value, maxBytes, headerLength);
  } catch (error) {
    await puller.stop();
    throw error instanceof TensorwireError ? error : new TensorwireError('BAD_DATA', fault, { cause: error });
  }
}

/** Next.js's edge runtime has a DecompressionStream that only throws. */
function newInflater(format: CompressionFormat): DecompressionStream {
  try {
    return new DecompressionStream(format);
  } catch (cause) {
    return fail('UNSUPPORTED', `this server cannot inflate ${format}; send the request uncompressed`, cause);
  }
}

function inflating(bytes: Uint8Array<ArrayBuffer>, format: CompressionFormat): ReadableStream<Uint8Array> {
  let at = 0;
  const pieces = new ReadableStream<BufferSource>({
    pull(controller) {
      if (at >= bytes.length) return controller.close();
      controller.enqueue(bytes.subarray(at, at + COMPRESSED_PIECE_BYTES));
      at += COMPRESSED_PIECE_BYTES;
    },
  });
  return pieces.pipeThrough(newInflater(format));
}

/** A request's body, inflated if need be. `maxBytes` holds both before and after that. */
export async function receiveRequest(request: Request, maxBytes: number, headerLength?: number): Promise<Uint8Array> {
  const { headers } = request;
  const encoding = headers.get('content-encoding')?.toLowerCase() || 'identity';
  if (encoding !== 'identity' && encoding !== 'gzip' && encoding !== 'deflate') {
    fail('UNSUPPORTED', `the Content-Encoding ${quote(encoding)} is neither gzip nor deflate`);
  }
  checkSize(Number(headers.get('content-length')), maxBytes);
  // Firefox's Request has no `body`.
  const body = request.body === undefined ? (await request.blob()).stream() : request.body;
  const sent = await receiveStream(body, 'the body broke off', maxBytes, headerLength);
  if (encoding === 'identity') return sent;
  return receiveStream(inflating(sent, encoding), `the body is not valid ${encoding} data`, maxBytes, headerLength);
}

/**
 * Reads past a body of a stated length that nothing has read. Deno and workerd would otherwise close the connection,
 * and a client that is still sending would see a broken pipe in place of the reason.
 */
export async function discardBody(request: Request): Promise<void> {
  const stated = Number(request.headers.get('content-length'));
  if (request.bodyUsed || !(stated > 0 && stated <= MOST_DISCARDED_BYTES)) return;
  // If the caller breaks off, there is nobody to tell.
  await request.body?.pipeTo(new WritableStream()).catch(() => {});
}
