// Checks what is taken as an image, and copies parts of one for the kernels.
import { describeValue, fail } from '../errors.js';
import { writeSource } from '../kernel/write.js';
import { checkLimit } from '../limits.js';
import { refuseUnknownOptions } from '../options.js';
import { resolveInput, type Source } from '../tensor/input.js';
import { formatShape } from '../tensor/shape.js';
import type { Recipe, TensorInput, TensorView } from '../tensor/types.js';
import { viewOn } from '../tensor/views.js';

/** What sharp's `raw().toBuffer({ resolveWithObject: true })` gives. */
interface SharpOutput {
  data: ArrayBufferView;
  info: { width: number; height: number; channels: number };
}

/** uint8 `[height, width, channels]` or `[height, width]`, a view or recipe of that, ImageData, or sharp's raw output. */
export type ImageInput = TensorInput | SharpOutput;

/** A view or a recipe of uint8 pixels, with the axes of the image that it was made of. */
export type ImageResult = TensorView<'uint8'> | Recipe<'uint8'>;

export type Size = readonly [height: number, width: number];

/** How many values each pixel of an image has. */
export const channelsOf = ({ shape }: Source): number => shape[2] ?? 1;

/** Checks an image for the function `caller`. */
export function resolveImage(input: unknown, caller: string): Source {
  const { data, info } = Object(input) as Partial<SharpOutput>;
  const source = resolveInput(info ? { data, shape: [info.height, info.width, info.channels] } : input);
  const { dtype, shape } = source;
  const refuse = (advice: string): never =>
    fail(
      'INVALID_ARGUMENT',
      `${caller} takes a uint8 image of [height, width] or [height, width, 1 to 4 channels]; ` +
        `got ${dtype}${formatShape(shape)}. ${advice}`,
    );
  if (dtype !== 'uint8') refuse('Do this before normalize(), or cast() the values to uint8');
  if (shape.length < 2) refuse('Decode a JPEG or PNG first, or give raw pixels their shape with tensor()');
  if (shape.length > 3) refuse('unstack() gives the images of a batch');
  if (shape.includes(0)) refuse('It has no pixels');
  if (channelsOf(source) > 4) refuse('If the channels come first, use permute(image, [1, 2, 0])');
  checkLimit('imageSide', Math.max(shape[0], shape[1]), "the image's longer side");
  return source;
}

/** Checks the options that follow a size. Pillow takes a filter's number there, and to ignore it would give other pixels. */
export function checkOptions<T extends object>(
  caller: string,
  options: T | undefined,
  known: readonly (keyof T & string)[],
): Partial<T> {
  if (typeof options === 'number') {
    fail('INVALID_ARGUMENT', `${caller} takes its options as { ${known.join(', ')} }; got ${options}`);
  }
  return refuseUnknownOptions(caller, options, known);
}

/** Checks one side of a result. */
export function checkSide(name: string, side: unknown): number {
  if (!Number.isInteger(side) || (side as number) < 1) {
    fail('INVALID_ARGUMENT', `${name} must be a whole number of 1 or more; got ${describeValue(side)}`);
  }
  checkLimit('imageSide', side as number, name);
  return side as number;
}

/** Checks the size of a result. */
export function checkSize(size: unknown, caller: string): Size {
  if (!Array.isArray(size) || size.length !== 2) {
    const got = Array.isArray(size) ? `${size.length} numbers` : describeValue(size);
    fail('INVALID_ARGUMENT', `${caller} takes a size of [height, width]; got ${got}`);
  }
  return [checkSide('the height', size[0]), checkSide('the width', size[1])];
}

/** The part of an image with these rows and columns, and all its channels. */
export function partOf(image: Source, top: number, left: number, height: number, width: number): Source {
  const rank = image.shape.length;
  const along = (...values: number[]): number[] => values.slice(0, rank);
  return viewOn(image, along(height, width, image.shape[2]), along(top, left, 0), along(0, 1, 2), along(1, 1, 1));
}

/** Copies a part of an image, in C order, to `ptr` of `memory`. Returns its length. */
export function stagePart(part: Source, memory: Uint8Array, ptr: number): number {
  const length = part.shape[0] * part.shape[1] * channelsOf(part);
  writeSource(part, memory.subarray(ptr, ptr + length));
  return length;
}
