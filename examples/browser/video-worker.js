import { letterbox, normalize, serve, stack } from './tensorwire.js';

const canvas = new OffscreenCanvas(1, 1);
const context = canvas.getContext('2d', { willReadFrequently: true });

serve(self, (_, { transfer: [frame], reply }) => {
  const { displayWidth: width, displayHeight: height } = frame;
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  context.drawImage(frame, 0, 0);
  frame.close();
  const { image, ...placement } = letterbox(context.getImageData(0, 0, width, height), [320, 320]);
  // Three means drop the alpha channel.
  return reply({ pixels: stack([normalize(image, { mean: [0, 0, 0] })]) }, { meta: placement });
});
