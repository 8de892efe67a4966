// Every runtime must give the bytes that the interop suite holds against Pillow.
import { noise } from './check.js';

const imageOf = (tw, channels) => tw.tensor(noise(131 * 97 * channels, channels), [131, 97, channels]);

export const IMAGE_CASES = {
  'resize, in each filter and for 1 to 4 channels': (tw) =>
    ['nearest', 'bilinear', 'bicubic', 'lanczos'].flatMap((filter) =>
      [1, 2, 3, 4].map((channels) => tw.contiguous(tw.resize(imageOf(tw, channels), [40, 150], { filter })).data),
    ),

  'resize, crop, letterbox and normalise into a message'(tw) {
    const factors = { mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225] };
    const cropped = tw.centerCrop(tw.resize(imageOf(tw, 3), { shorter: 72 }), [64, 64]);
    const boxed = tw.letterbox(imageOf(tw, 4), [64, 64]).image;
    return tw.encodeBytes({ pixels: tw.stack([cropped, boxed].map((image) => tw.normalize(image, factors))) });
  },
};
