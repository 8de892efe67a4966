import { openChannel } from './tensorwire.js';

const COLOURS = ['rgb(255 102 0)', 'rgb(0 51 204)'];

const frames = Array.from(document.querySelectorAll('canvas'), (canvas, i) => {
  const context = canvas.getContext('2d');
  context.fillStyle = COLOURS[i];
  context.fillRect(32, 32, 160, 160);
  return context.getImageData(0, 0, canvas.width, canvas.height);
});

const channel = openChannel(new Worker(new URL('worker.js', import.meta.url), { type: 'module' }));
await channel.send({ frames });

for await (const batch of channel) {
  const { dtype, shape, data } = batch.tensor('pixels');
  const [, channels, height, width] = shape;
  const centre = (image, colour) => data[((image * channels + colour) * height + height / 2) * width + width / 2];
  document.querySelector('pre').textContent = [
    `${dtype}[${shape}], ${crossOriginIsolated ? 'in shared memory' : 'by transfer'}`,
    ...frames.map(
      (_, i) => `centre of image ${i}: ${[0, 1, 2].map((colour) => centre(i, colour).toFixed(1)).join(' ')}`,
    ),
  ].join('\n');
  batch.release();
}
