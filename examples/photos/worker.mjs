// Answers a list of paths with their photos as one float32 tensor of [photos, 3, 224, 224].
import { parentPort } from 'node:worker_threads';
import sharp from 'sharp';
import { stack } from 'tensorwire';
import { centerCrop, normalize, resize } from 'tensorwire/image';
import { serve } from 'tensorwire/worker';

const IMAGENET = { mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225] };

async function prepare(path) {
  try {
    // Pillow's convert('RGB') also drops alpha, and applies no colour profile.
    const decoder = sharp(path, { ignoreIcc: true }).toColourspace('srgb').removeAlpha();
    const photo = await decoder.raw().toBuffer({ resolveWithObject: true });
    return normalize(centerCrop(resize(photo, { shorter: 256 }), [224, 224]), IMAGENET);
  } catch (cause) {
    throw new Error(`${JSON.stringify(path)}: ${cause.message}`, { cause });
  }
}

serve(parentPort, async ({ meta }, { reply }) => {
  const recipes = await Promise.all(meta.paths.map(prepare));
  return reply({ pixels: stack(recipes) }, { meta });
});
