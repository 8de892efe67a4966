// The client calls the handler through each runtime's own Request, Response and streams.
import { check, checkFails, checkItems, ramp } from './check.js';

const ORIGIN = 'http://127.0.0.1';
const ECHO = { echo: { infer: (inputs) => inputs } };

const inputOf = (tw) => ({
  flag: tw.tensor(Uint8Array.of(1), [], 'bool'),
  ids: BigInt64Array.of(2n ** 53n + 1n, -(2n ** 63n)),
  planes: tw.cast(tw.permute(tw.tensor(ramp(600), [20, 30]), [1, 0]), 'float64'),
  words: ['größe', '画像'],
});

export const INFERENCE_CASES = {
  async 'an inference client calls a handler, in binary and in JSON'(tw) {
    const handler = tw.inferenceHandler(ECHO);
    const client = tw.inferenceClient(ORIGIN, { fetch: (url, init) => handler(new Request(url, init)) });
    const replies = [];
    for (const binary of [true, false]) {
      const reply = await client.infer('echo', inputOf(tw), { binary });
      checkItems(reply.tensor('ids').data, inputOf(tw).ids, 'ids');
      checkItems(reply.text('words'), inputOf(tw).words, 'words');
      replies.push(reply, tw.encodeInferRequest(inputOf(tw), { binary }).body);
    }
    await checkFails('NOT_FOUND', () => client.infer('other', {}));
    return [replies, await client.ready('echo'), await client.metadata('echo')];
  },

  async 'an inference handler inflates a request, up to maxBytes'(tw) {
    const { body, headers } = tw.encodeInferRequest(inputOf(tw));
    const gzipped = await new Response(
      new Response(body).body.pipeThrough(new CompressionStream('gzip')),
    ).arrayBuffer();
    const post = (sent, maxBytes) => {
      const init = { method: 'POST', body: sent, headers: { ...headers, 'Content-Encoding': 'gzip' } };
      return tw.inferenceHandler(ECHO, { maxBytes })(new Request(`${ORIGIN}/v2/models/echo/infer`, init));
    };
    const responses = [await post(gzipped, body.length), await post(gzipped, body.length - 1), await post(body)];
    check(gzipped.byteLength < body.length - 1, 'the body has not shrunk');
    checkItems(
      responses.map(({ status }) => status),
      [200, 413, 400],
      'the statuses',
    );
    return new Uint8Array(await responses[0].arrayBuffer());
  },
};
