// Takes a folder of photos to a file of ImageNet batches, with a worker thread for each core. It needs sharp.
// Run it with: node examples/photos/main.mjs FOLDER OUTPUT.arrows
import { readdirSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { writeBatches } from 'tensorwire/node';
import { connect } from 'tensorwire/worker';

const BATCH_SIZE = 16;
const BAR_WIDTH = 30;

const [folder, output] = process.argv.slice(2);
if (!output) {
  console.error('Give a folder of photos, and the file to write.');
  process.exit(2);
}
const names = readdirSync(folder).sort();
const photos = names.filter((name) => /\.(jpe?g|png|webp|avif|tiff?|gif)$/i.test(name));
const workers = Array.from(
  { length: availableParallelism() },
  () => new Worker(new URL('worker.mjs', import.meta.url)),
);
const client = connect(workers);

function showProgress(done) {
  const bar = '#'.repeat((BAR_WIDTH * done) / photos.length).padEnd(BAR_WIDTH, '.');
  process.stderr.write(`\r[${bar}] ${done} of ${photos.length}${done === photos.length ? '\n' : ''}`);
}

/** The batches in order, with two under way for each worker. */
async function* batches() {
  const pending = [];
  for (let asked = 0, done = 0; done < photos.length; ) {
    for (; asked < photos.length && pending.length < 2 * workers.length; asked += BATCH_SIZE) {
      const paths = photos.slice(asked, asked + BATCH_SIZE).map((name) => join(folder, name));
      pending.push(client.request({}, { meta: { paths } }));
      // Its error is thrown below, in its turn.
      pending.at(-1).catch(() => {});
    }
    const batch = await pending.shift();
    done += batch.meta.paths.length;
    showProgress(done);
    yield batch;
    batch.release();
  }
}

try {
  await writeBatches(output, batches());
  console.log(`Wrote ${photos.length} photos. Other files in the folder: ${names.length - photos.length}.`);
} catch (error) {
  console.error(`\n${error.message}`);
  process.exitCode = 1;
} finally {
  await Promise.all(workers.map((worker) => worker.terminate()));
}
