// workerd: a request runs the contract on the binding BUCKET.
import { r2Volume } from 'tensorwire/volume';
import { volumeContract } from '../../volume/contract.ts';
import { runTests } from './vitest-shim.js';

export default {
  async fetch(_, { BUCKET }) {
    volumeContract(() => {
      const volume = r2Volume(BUCKET, { prefix: `runs/${crypto.randomUUID()}` });
      return { volume, writer: volume };
    });
    return Response.json(await runTests());
  },
};
