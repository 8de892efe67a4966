import { describeValue, fail, oneOf } from '../errors.js';
import { refuseUnknownOptions } from '../options.js';
import { BoxRecipe, type EmitPart } from '../tensor/box-recipe.js';
import { cast } from '../tensor/cast.js';
import type { Source } from '../tensor/recipe.js';
import type { Recipe } from '../tensor/types.js';
import { permute } from '../tensor/views.js';
import { channelsOf, type ImageInput, partOf, resolveImage, stagePart } from './input.js';
import { workspace } from './workspace.js';

const FLOAT_DTYPES = ['float32', 'float16', 'bfloat16', 'float64'] as const;
type FloatDType = (typeof FLOAT_DTYPES)[number];

export interface NormalizeOptions<D extends FloatDType = 'float32'> {
  /** On the scale of 0 to 1: one number for all channels, or one for each. With one fewer, alpha is dropped. */
  mean?: number | ArrayLike<number>;
  std?: number | ArrayLike<number>;
  /** The values are computed in float32, the default, and then converted. */
  dtype?: D;
  /** 'chw', the default, is `[channels, height, width]`, and 'hwc' is `[height, width, channels]`. */
  layout?: 'chw' | 'hwc';
}

/** A resize starts afresh for each band, so a band is as long as the second-level cache allows. */
const BAND_BYTES = 512 * 1024;
/** How many floats are made before they are copied out. */
const PART_FLOATS = 32 * 1024;

/** float32 `[channels, height, width]`, with as many channels as there are means. */
class NormalizeRecipe extends BoxRecipe {
  readonly means: readonly number[];
  readonly stds: readonly number[];

  constructor(source: Source, means: readonly number[], stds: readonly number[]) {
    super('float32', [means.length, source.shape[0], source.shape[1]], [source]);
    this.means = means;
    this.stds = stds;
  }

  produce([first, top, left]: readonly number[], [count, height, width]: readonly number[], emit: EmitPart): void {
    const [source] = this.sources;
    const channels = channelsOf(source);
    const work = workspace();
    const bandRows = Math.ceil(BAND_BYTES / (width * channels));
    const partRows = Math.ceil(PART_FLOATS / width);
    work.borrow(() => {
      const bandPtr = work.take(Math.min(bandRows, height) * width * channels);
      const partPtr = work.take(partRows * width * 4);
      const part = { dtype: 'float32', data: work.floats, strides: [0, width, 1], offset: partPtr / 4 } as const;
      for (let done = 0; done < height; done += bandRows) {
        const staged = Math.min(bandRows, height - done);
        stagePart(partOf(source, top + done, left, staged, width), work.bytes, bandPtr);
        for (let row = 0; row < staged; row += partRows) {
          const rows = Math.min(partRows, staged - row);
          for (let channel = first; channel < first + count; channel++) {
            const srcPtr = bandPtr + row * width * channels + channel;
            work.kernels.normalizeChannel(
              srcPtr,
              channels,
              rows * width,
              this.means[channel],
              this.stds[channel],
              partPtr,
            );
            emit({ ...part, shape: [1, rows, width] }, [channel, top + done + row, left]);
          }
        }
      }
    });
  }
}

const lengthOfList = (value: unknown): number | undefined =>
  Array.isArray(value) || ArrayBuffer.isView(value) ? (value as ArrayLike<unknown>).length : undefined;

/** Checks `mean` or `std`, and gives a number for each channel that is kept. */
function perChannel(option: 'mean' | 'std', given: unknown, kept: number): number[] {
  const length = lengthOfList(given);
  if (length !== undefined && length !== kept) {
    fail('INVALID_ARGUMENT', `${option} must be one number, or ${kept}: one for each channel; got ${length}`);
  }
  return Array.from({ length: kept }, (_, channel) => {
    const value = length === undefined ? given : (given as ArrayLike<unknown>)[channel];
    const single = typeof value === 'number' ? Math.fround(value) : Number.NaN;
    if (Number.isFinite(single) && (option === 'mean' || single !== 0)) return single;
    const wanted = option === 'std' ? 'finite and not 0' : 'finite';
    return fail('INVALID_ARGUMENT', `${option} must be ${wanted}; got ${describeValue(value)}`);
  });
}

/**
 * Makes a recipe for `(byte / 255 - mean) / std`, equal bit for bit to torchvision's ToTensor and Normalize.
 *
 * @example
 * const pixels = normalize(square, { mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225] });
 */
export function normalize<D extends FloatDType = 'float32'>(
  image: ImageInput,
  options?: NormalizeOptions<D>,
): Recipe<NoInfer<D>> {
  const source = resolveImage(image, 'normalize');
  const given = refuseUnknownOptions('normalize', options, ['mean', 'std', 'dtype', 'layout']);
  const { mean = 0, std = 1 } = given;
  const dtype = oneOf('dtype', given.dtype, FLOAT_DTYPES);
  const layout = oneOf('layout', given.layout, ['chw', 'hwc']);
  const channels = channelsOf(source);
  const dropsAlpha = channels % 2 === 0 && (lengthOfList(mean) ?? lengthOfList(std)) === channels - 1;
  const kept = dropsAlpha ? channels - 1 : channels;
  const planes = new NormalizeRecipe(source, perChannel('mean', mean, kept), perChannel('std', std, kept));
  const converted = dtype === 'float32' ? (planes as unknown as Recipe) : cast(planes as unknown as Recipe, dtype);
  return (layout === 'chw' ? converted : permute(converted, [1, 2, 0])) as Recipe<D>;
}
