import * as tw from './suite/library.js';
import { runSuite } from './suite/run.js';

/** Answers a POST of the suite's `host` with its results. */
export async function answer(request) {
  const results = await runSuite(tw, await request.json());
  return Response.json({ results, runtime: process.env.NEXT_RUNTIME });
}
