// Cropping and padding an image to a model's size, at the offsets that the model's own code uses.
import { oneOf } from '../errors.js';
import { fillValue, type PadWidth, pad } from '../tensor/pad.js';
import type { Source } from '../tensor/recipe.js';
import type { TensorInput } from '../tensor/types.js';
import {
  checkOptions,
  checkSize,
  type ImageInput,
  type ImageResult,
  partOf,
  resolveImage,
  type Size,
} from './input.js';
import { type ResizeOptions, resizeTo } from './resize.js';

export interface CenterCropOptions {
  /** Where half the margin is no whole number: 'even' is torchvision's rule and the default, and 'down' is CLIP's. */
  round?: 'even' | 'down';
}

export interface LetterboxOptions extends ResizeOptions {
  /** The byte in every channel of the padding. The default is YOLO's 114. */
  fill?: number;
}

/** A point at `x` of `image` lies at `(x - left) / scale` of the original, and likewise for `y` and `top`. */
export interface Letterbox {
  image: ImageResult;
  scale: number;
  top: number;
  left: number;
}

/** Python's `round`, which takes a half to the even neighbour. */
const roundToEven = (value: number): number => (value % 2 === 0.5 ? value - 0.5 : Math.round(value));

/** The window of `size` whose corner is at `corner` of the image. What lies outside the image holds `value`. */
function windowOn(source: Source, corner: readonly number[], size: Size, value: number): ImageResult {
  const starts = corner.map((offset) => Math.max(offset, 0));
  const lengths = size.map((length, axis) => Math.min(length, source.shape[axis]));
  const inside = partOf(source, starts[0], starts[1], lengths[0], lengths[1]);
  if (lengths[0] === size[0] && lengths[1] === size[1]) return inside as ImageResult;
  const widths = source.shape.map((_, axis): PadWidth => {
    const before = starts[axis] - corner[axis];
    return axis === 2 ? null : [before, size[axis] - lengths[axis] - before];
  });
  return pad(inside as TensorInput, widths, { value }) as ImageResult;
}

/**
 * Makes a view of the middle of an image. A side that is too short is padded with zeros, which makes it a recipe.
 *
 * @example
 * const square = centerCrop(resize(photo, { shorter: 256 }), [224, 224]);
 */
export function centerCrop(image: ImageInput, size: Size, options?: CenterCropOptions): ImageResult {
  const source = resolveImage(image, 'centerCrop');
  const round = oneOf('round', checkOptions('centerCrop', options, ['round']).round, ['even', 'down']);
  const checked = checkSize(size, 'centerCrop');
  const corner = checked.map((length, axis) => {
    const half = (source.shape[axis] - length) / 2;
    if (round === 'down') return Math.floor(half);
    return half < 0 ? Math.ceil(half) : roundToEven(half);
  });
  return windowOn(source, corner, checked, 0);
}

/**
 * Makes a recipe that fits the whole image into `size` and pads the rest, with YOLO's geometry and Pillow's filters.
 *
 * @example
 * const { image, scale, top, left } = letterbox(frame, [640, 640]);
 */
export function letterbox(image: ImageInput, size: Size, options?: LetterboxOptions): Letterbox {
  const source = resolveImage(image, 'letterbox');
  const { filter, fill = 114 } = checkOptions('letterbox', options, ['filter', 'fill']);
  const [height, width] = checkSize(size, 'letterbox');
  fillValue('fill', fill, 'uint8');
  const scale = Math.min(height / source.shape[0], width / source.shape[1]);
  const [innerHeight, innerWidth] = source.shape.map((side) => Math.max(1, roundToEven(side * scale)));
  const top = (height - innerHeight) >> 1;
  const left = (width - innerWidth) >> 1;
  const resized = resizeTo(source, [innerHeight, innerWidth], filter);
  return { image: windowOn(resized, [-top, -left], [height, width], fill), scale, top, left };
}
