// The entries that need a file system, under Node, Deno and Bun. It prints the fingerprints of what they wrote.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import process from 'node:process';
import { createCodec, tensor } from 'tensorwire';
import { createDataset, openDataset } from 'tensorwire/dataset';
import { convertFile, openTensors } from 'tensorwire/files';
import { fileSource, folderVolume, readBatches, writeBatches } from 'tensorwire/node';
import { openFile, readObject, writeObject } from 'tensorwire/volume';
import { check, checkItems, checkSample, fingerprint, ramp, sample } from '../suite/check.js';

const inFolder = (...names) => join(process.argv[2], ...names);
const batches = [sample(0), createCodec({ shared: true }).encode(sample(1)), sample(2)];

async function checkBatches(source) {
  let step = 0;
  for await (const batch of readBatches(source)) checkSample(batch, step++);
  check(step === 3, `there are ${step} batches`);
}

await writeBatches(inFolder('batches.arrows'), batches);
await checkBatches(inFolder('batches.arrows'));
const file = await openFile(fileSource(inFolder('batches.arrows')));
checkItems((await file.read('flags')).data, [1, 0, 1], 'flags');

const server = createServer();
await once(server.listen(0, '127.0.0.1'), 'listening');
await Promise.all([
  once(server, 'connection').then(([socket]) => checkBatches(socket)),
  writeBatches(connect(server.address().port, '127.0.0.1').resume(), batches),
]);
server.close();

const volume = folderVolume(inFolder('object'));
await writeObject(volume, tensor(ramp(60), [6, 10]), { chunks: [4, null] });
checkItems((await readObject(volume, { slices: [[3, 5], null] })).data, ramp(20, 7.5), 'the rows');

const writer = await createDataset(inFolder('records.lmdb'), { values: 'native' });
for (const batch of batches) await writer.add(batch);
await writer.finish();
const dataset = openDataset(inFolder('records.lmdb'));
checkSample(dataset.get(2), 2);
const record = dataset.getRaw('1');
dataset.close();

await convertFile(inFolder('records.lmdb'), inFolder('records.arrows'));
checkSample(await (await (await openTensors(inFolder('records.arrows'))).at(2)).load(), 2);

const written = [readFileSync(inFolder('batches.arrows')), readFileSync(inFolder('object', '1,0.dat')), record];
console.log(JSON.stringify(await Promise.all(written.map(fingerprint))));
