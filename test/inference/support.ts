import { once } from 'node:events';
import { createServer } from 'node:http';

export const LENGTH = 'Inference-Header-Content-Length';

/** The protocol's name for each dtype that it has. */
export const DATATYPES = {
  bool: 'BOOL',
  uint8: 'UINT8',
  uint16: 'UINT16',
  uint32: 'UINT32',
  uint64: 'UINT64',
  int8: 'INT8',
  int16: 'INT16',
  int32: 'INT32',
  int64: 'INT64',
  float16: 'FP16',
  bfloat16: 'BF16',
  float32: 'FP32',
  float64: 'FP64',
};

export const bufferOf = (view) => Buffer.from(view.buffer, view.byteOffset, view.byteLength);

/** The arguments of a decoder, for what an encoder gave. */
export const received = ({ body, headers }) => [body, { headerLength: headers[LENGTH] }];

/** The JSON of what an encoder gave, as text, and the bytes after it. */
export function partsOf({ body, headers }) {
  const length = Number(headers[LENGTH] ?? body.length);
  return { text: bufferOf(body).toString('utf8', 0, length), data: bufferOf(body).subarray(length) };
}

/** Mounts a handler as docs/guides/triton.md does, on a free port. */
export async function listen(handler) {
  const server = createServer(async (incoming, outgoing) => {
    try {
      const { method, headers, url } = incoming;
      const init = { method, headers, body: method === 'POST' ? incoming : null, duplex: 'half' };
      const response = await handler(new Request(`http://localhost${url}`, init));
      outgoing.writeHead(response.status, Object.fromEntries(response.headers));
      outgoing.end(new Uint8Array(await response.arrayBuffer()));
    } catch {
      outgoing.writeHead(400).end();
    }
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const address = `127.0.0.1:${server.address().port}`;
  return { address, url: `http://${address}`, close: () => server.close().closeAllConnections() };
}
