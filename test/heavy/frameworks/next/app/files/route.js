// The entries that need a file system, once Next.js has bundled them.
import { createDataset } from 'tensorwire/dataset';
import { convertFile } from 'tensorwire/files';
import { readBatches } from 'tensorwire/node';

export async function POST(request) {
  const folder = await request.text();
  const writer = await createDataset(`${folder}/records.lmdb`, { values: 'native' });
  await writer.add({ x: Int8Array.of(1, 2) });
  await writer.finish();
  await convertFile(`${folder}/records.lmdb`, `${folder}/records.arrows`);
  for await (const batch of readBatches(`${folder}/records.arrows`)) return new Response(batch.copyBytes());
}
