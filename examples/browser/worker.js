import { cast, openChannel, permute, slice, stack } from './tensorwire.js';

/** From height × width × RGBA to RGB × height × width, as a view. */
const toPlanes = (frame) => permute(slice(frame, [null, null, [0, 3]]), [2, 0, 1]);

const channel = openChannel(self);
for await (const batch of channel) {
  const images = stack(batch.list('frames').map(toPlanes));
  await channel.send({ pixels: cast(images, 'float32', { scale: 1 / 255 }) });
  batch.release();
}
