// workerd: GET /suite?{ origins, lacks } runs the suite, and POST /hoard answers with a batch and releases nothing.
import { refusals } from '../suite/check.js';
import * as tw from '../suite/library.js';
import { runSuite } from '../suite/run.js';

const codec = tw.createCodec();

export default {
  async fetch(request) {
    const { pathname, searchParams } = new URL(request.url);
    if (pathname === '/suite') {
      const results = await runSuite(tw, { ...JSON.parse(searchParams.get('host')), sharesMemory: false });
      return Response.json({ results, refuses: refusals() });
    }
    try {
      const received = codec.decode(await request.arrayBuffer());
      const answer = codec.encode(received, { meta: codec.stats() });
      return new Response(answer.bytes);
    } catch (error) {
      return new Response(error.code, { status: 500 });
    }
  },
};
