// Takes a batch whose `images` are uint8 NHWC, and answers with them as float16 NCHW in -1…1.
// Run it with: npx wrangler dev examples/edge/worker.js
import { cast, decodeStream, encode, permute, TensorwireError } from 'tensorwire';

/** A longer batch is refused from its header, before any memory is set aside for it. */
const MAX_BYTES = 4 * 2 ** 20;

function normalize(batch) {
  const planes = permute(batch.tensor('images'), [0, 3, 1, 2]);
  const answer = encode({ pixels: cast(planes, 'float16', { scale: 2 / 255, bias: -1 }) }, { meta: batch.meta });
  const body = answer.copyBytes();
  answer.release();
  return new Response(body, { headers: { 'content-type': 'application/vnd.apache.arrow.stream' } });
}

export default {
  async fetch(request) {
    if (request.method !== 'POST') return new Response('POST a batch', { status: 405, headers: { allow: 'POST' } });
    try {
      let response;
      for await (const batch of decodeStream(request.body ?? [], { maxBytes: MAX_BYTES })) {
        try {
          if (response) return new Response('expected one batch; got more', { status: 400 });
          response = normalize(batch);
        } finally {
          batch.release();
        }
      }
      return response ?? new Response('expected one batch; got none', { status: 400 });
    } catch (error) {
      if (!(error instanceof TensorwireError) || error.code === 'WASM_UNAVAILABLE') throw error;
      return new Response(error.message, { status: error.code === 'LIMIT_EXCEEDED' ? 413 : 400 });
    }
  },
};
