import { describeValue, fail, oneOf } from '../errors.js';
import { take } from '../kernel/take.js';
import type { Source } from '../tensor/recipe.js';
import type { TensorInput } from '../tensor/types.js';
import { permute } from '../tensor/views.js';
import {
  checkOptions,
  checkSide,
  checkSize,
  type ImageInput,
  type ImageResult,
  resolveImage,
  type Size,
} from './input.js';
import { ResampleRecipe } from './resample.js';

export interface ResizeOptions {
  /** Pillow's filter of that name. The default is 'bilinear'. */
  filter?: 'nearest' | 'bilinear' | 'bicubic' | 'lanczos';
}

const FILTERS = ['bilinear', 'bicubic', 'lanczos', 'nearest'] as const;

/** The size at which the shorter or the longer side has the given length. torchvision rounds the other down. */
function sizeBySide([height, width]: readonly number[], size: unknown): Size {
  const sides = typeof size === 'object' && size !== null ? Object.entries(size) : [];
  const [name, given] = sides.length === 1 ? sides[0] : [];
  if (name !== 'shorter' && name !== 'longer') {
    const got = sides.length > 0 ? `{ ${sides.map(([key]) => describeValue(key)).join(', ')} }` : describeValue(size);
    fail('INVALID_ARGUMENT', `resize takes a size of [height, width], { shorter } or { longer }; got ${got}`);
  }
  const side = checkSide(name, given);
  const fixed = name === 'shorter' ? Math.min(height, width) : Math.max(height, width);
  const scaled = (length: number): number => Math.max(1, Math.trunc((side * length) / fixed));
  return checkSize([scaled(height), scaled(width)], 'resize');
}

/** The source pixel of each result. Pillow adds up the steps, and multiplying would pick other pixels. */
function nearestIndices(from: number, to: number): Uint32Array {
  const indices = new Uint32Array(to);
  const scale = from / to;
  for (let i = 0, position = scale * 0.5; i < to; i++, position += scale) indices[i] = position;
  return indices;
}

/** `resize`, for an image and a size that are checked. */
export function resizeTo(source: Source, [height, width]: Size, filterName: unknown): Source {
  const filter = oneOf('filter', filterName, FILTERS);
  const { shape } = source;
  if (height === shape[0] && width === shape[1]) return source;
  if (filter === 'nearest') {
    const rows = take(source as TensorInput, nearestIndices(shape[0], height));
    return take(rows, nearestIndices(shape[1], width), { axis: 1 }) as unknown as Source;
  }
  const radius = FILTERS.indexOf(filter) + 1;
  if (shape[0] <= shape[1] * 100 || height >= shape[0]) return new ResampleRecipe(source, [height, width], radius);
  // Pillow shrinks a very tall image down first and across second, which rounds differently.
  const transpose = (image: Source): Source =>
    permute(image as TensorInput, [1, 0, 2].slice(0, shape.length)) as unknown as Source;
  return transpose(new ResampleRecipe(transpose(source), [width, height], radius));
}

/**
 * Makes a recipe for the image at another size, with the bytes that Pillow gives. The last of 2 or 4 channels is alpha.
 *
 * @example
 * const small = contiguous(resize(photo, { shorter: 256 }, { filter: 'bicubic' }));
 */
export function resize(
  image: ImageInput,
  size: Size | { shorter: number } | { longer: number },
  options?: ResizeOptions,
): ImageResult {
  const source = resolveImage(image, 'resize');
  const { filter } = checkOptions('resize', options, ['filter']);
  const checked = Array.isArray(size) ? checkSize(size, 'resize') : sizeBySide(source.shape, size);
  return resizeTo(source, checked, filter) as ImageResult;
}
