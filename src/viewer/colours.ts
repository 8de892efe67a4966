type Colour = readonly [number, number, number];

/** Dark blue to yellow, rising evenly in lightness. */
const SEQUENTIAL: Colour[] = [
  [38, 22, 84],
  [52, 84, 146],
  [36, 146, 142],
  [110, 200, 100],
  [250, 232, 70],
];
/** Blue, through white at zero, to red. */
const DIVERGING: Colour[] = [
  [30, 70, 160],
  [115, 165, 220],
  [246, 246, 244],
  [236, 140, 105],
  [170, 25, 40],
];
/** Magenta and cyan, which neither ramp has. tensor.css has the same two. */
const NAN_COLOUR: Colour = [255, 0, 255];
const INFINITY_COLOUR: Colour = [0, 229, 255];

export interface Ramp {
  low: number;
  high: number;
  stops: Colour[];
}

/** The range of the finite values; [0, 0] if there are none. */
export function finiteRange(values: Float64Array): [number, number] {
  let low = Number.POSITIVE_INFINITY;
  let high = Number.NEGATIVE_INFINITY;
  for (let i = 0; i < values.length; i++) {
    if (!Number.isFinite(values[i])) continue;
    low = Math.min(low, values[i]);
    high = Math.max(high, values[i]);
  }
  return low <= high ? [low, high] : [0, 0];
}

/** From 0 at `low` to 1 at `high`. Halving first keeps the widest ranges finite. */
function shareOf(value: number, low: number, high: number): number {
  return Math.min(Math.max((value / 2 - low / 2) / (high / 2 - low / 2 || 1), 0), 1);
}

/** Values of both signs get a ramp that is centred on zero. */
export function rampFor(values: Float64Array): Ramp {
  const [low, high] = finiteRange(values);
  const reach = Math.max(-low, high);
  return low < 0 && high > 0 ? { low: -reach, high: reach, stops: DIVERGING } : { low, high, stops: SEQUENTIAL };
}

/** One colour of the ramp for each value. */
export function paintHeat(values: Float64Array, { low, high, stops }: Ramp): Uint8ClampedArray<ArrayBuffer> {
  const rgba = new Uint8ClampedArray(4 * values.length).fill(255);
  for (let i = 0; i < values.length; i++) {
    const place = shareOf(values[i], low, high) * (stops.length - 1) || 0;
    const stop = Math.min(Math.floor(place), stops.length - 2);
    for (let channel = 0; channel < 3; channel++) {
      rgba[4 * i + channel] = stops[stop][channel] + (stops[stop + 1][channel] - stops[stop][channel]) * (place - stop);
    }
  }
  return rgba;
}

/** Bytes are shown as they are and 0 to 1 is scaled; any other range, such as that of a normalised image, is stretched. */
export function paintImage(
  channels: readonly Float64Array[],
  [least, most]: readonly number[],
  isBytes: boolean,
): Uint8ClampedArray<ArrayBuffer> {
  const [low, high] = isBytes ? [0, 255] : least >= 0 && most <= 1 ? [0, 1] : [least, most];
  const rgba = new Uint8ClampedArray(4 * channels[0].length).fill(255);
  for (let channel = 0; channel < Math.max(channels.length, 3); channel++) {
    const values = channels[channel % channels.length];
    for (let i = 0; i < values.length; i++) rgba[4 * i + channel] = 255 * shareOf(values[i], low, high);
  }
  return rgba;
}

/** Paints over each pixel that has a NaN or an infinity in any channel. A NaN wins. */
export function paintBad(rgba: Uint8ClampedArray, channels: readonly Float64Array[]): void {
  for (const values of channels) {
    for (let i = 0; i < values.length; i++) {
      if (Number.isFinite(values[i])) continue;
      const hasNaN = channels.some((each) => Number.isNaN(each[i]));
      rgba.set(hasNaN ? NAN_COLOUR : INFINITY_COLOUR, 4 * i);
      rgba[4 * i + 3] = 255;
    }
  }
}
