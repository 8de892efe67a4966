// workerd: a volume and an open file that all requests share. ORIGIN is a server that stands in for a bucket.
import { httpVolume, openFile, readObject, s3Volume, writeObject } from 'tensorwire/volume';

const KEYS = { accessKeyId: 'test', secretAccessKey: 'secret' };
const kept = {};
const MIB = 2 ** 20;

function* repeated(count, block) {
  for (let index = 0; index < count; index++) yield block;
}

const slicesAt = (row) => [[Number(row), Number(row) + 1]];
const rowOf = ({ data }) => [...data];
const ACTIONS = {
  async open(origin) {
    kept.http = httpVolume(`${origin}/b`, { headers: { 'x-api-key': 'key', authorization: 'Bearer token' } });
    kept.s3 = s3Volume({ endpoint: origin, bucket: 'b', ...KEYS });
    kept.file = await openFile(`${origin}/file.npy`);
  },
  http: async (row) => rowOf(await readObject(kept.http, { slices: slicesAt(row) })),
  s3: async (row) => rowOf(await readObject(kept.s3, { slices: slicesAt(row) })),
  file: async (row) => rowOf(await kept.file.read('arr_0', slicesAt(row))),
  writeFile: (count) => kept.s3.write('large', repeated(Number(count), new Uint8Array(MIB).fill(1))),
  writeObject: (count) => writeObject(kept.s3, repeated(Number(count), new Float32Array(MIB / 4).fill(1))),
};

export default {
  async fetch(request) {
    const [[action, argument]] = new URL(request.url).searchParams;
    return Response.json((await ACTIONS[action](argument)) ?? null);
  },
};
