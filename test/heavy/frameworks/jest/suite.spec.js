// Jest runs this. It writes what the shared suite gave to results.json, for the test that started Jest.
import { webcrypto } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import * as tw from './suite/library.js';
import { runSuite } from './suite/run.js';

test('the shared suite', async () => {
  // The suite's own fingerprints need this, and jsdom lacks it.
  if (!crypto.subtle) crypto.subtle = webcrypto.subtle;
  writeFileSync('results.json', JSON.stringify(await runSuite(tw, JSON.parse(process.env.SUITE_HOST))));
}, 120_000);
