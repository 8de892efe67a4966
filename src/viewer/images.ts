import { imageKindOf } from '../files/value-text.js';
import type { Pixels } from './protocol.js';

/** A mask whose values are class numbers up to this would look black. */
const MAX_CLASS_NUMBER = 32;
const OVERLAY_COLOUR = [255, 40, 90];

/** Undefined for bytes that are not an image which this browser decodes. */
export async function decodeImage(bytes: Uint8Array): Promise<Pixels | undefined> {
  if (!imageKindOf(bytes)) return undefined;
  try {
    const bitmap = await createImageBitmap(new Blob([bytes as Uint8Array<ArrayBuffer>]));
    const { width, height } = bitmap;
    const context = new OffscreenCanvas(width, height).getContext('2d') as OffscreenCanvasRenderingContext2D;
    context.drawImage(bitmap, 0, 0);
    bitmap.close();
    return { width, height, rgba: context.getImageData(0, 0, width, height).data };
  } catch {
    return undefined;
  }
}

/** Stretches class numbers, such as 0 and 1, from black to white. */
export function brightenMask(mask: Pixels): Pixels {
  const isColour = (index: number): boolean => index % 4 !== 3;
  const most = mask.rgba.reduce((max, value, index) => (isColour(index) && value > max ? value : max), 1);
  if (most > MAX_CLASS_NUMBER) return mask;
  return { ...mask, rgba: mask.rgba.map((value, index) => (isColour(index) ? (255 * value) / most : value)) };
}

/** The image, tinted wherever the mask is not black. The mask is stretched to fit. */
export function overlay(image: Pixels, mask: Pixels): Pixels {
  const { width, height } = image;
  const rgba = image.rgba.slice();
  for (let pixel = 0; pixel < width * height; pixel++) {
    const row = Math.floor((Math.floor(pixel / width) * mask.height) / height);
    const at = 4 * (row * mask.width + Math.floor(((pixel % width) * mask.width) / width));
    if ((mask.rgba[at] | mask.rgba[at + 1] | mask.rgba[at + 2]) === 0) continue;
    for (let channel = 0; channel < 3; channel++) {
      rgba[4 * pixel + channel] = (rgba[4 * pixel + channel] + OVERLAY_COLOUR[channel]) / 2;
    }
  }
  return { width, height, rgba };
}
