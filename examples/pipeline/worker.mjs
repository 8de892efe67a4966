import { parentPort, workerData } from 'node:worker_threads';
import { cast, permute, stack, tensor } from 'tensorwire';
import { openChannel } from 'tensorwire/worker';

const BATCH_SIZE = 4;

/** Stands in for an image decoder: height × width × RGB, in one shade of grey. */
const loadImage = (id) => tensor(new Uint8Array(224 * 224 * 3).fill(id * 10), [224, 224, 3]);

const channel = openChannel(parentPort);
for (let step = workerData.first; step < workerData.steps; step += workerData.stride) {
  const ids = Array.from({ length: BATCH_SIZE }, (_, i) => step * BATCH_SIZE + i);
  // Nothing is computed until `send`, which writes the result into shared memory in one pass.
  const images = stack(ids.map((id) => permute(loadImage(id), [2, 0, 1])));
  const pixels = cast(images, 'float32', { scale: 1 / 255 });
  await channel.send({ pixels, labels: BigInt64Array.from(ids, BigInt) }, { meta: { step } });
}
channel.close();
