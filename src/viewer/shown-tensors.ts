// The tensors of the name that the page shows, with what the worker has learned of them.
import { orAbort } from '../codec/puller.js';
import { findNext } from '../files/find.js';
import type { LazyTensor } from '../files/lazy-tensor.js';
import { type Layout, layoutOf } from '../files/plane.js';
import type { OnRun, Position } from '../files/stats.js';
import { bytesIn, elementsIn, type Survey, surveyOf, type Target } from '../files/survey.js';
import { formatBytes, formatCount, formatNumber } from '../files/text.js';
import { fullDigits } from '../files/value-text.js';
import { pacer } from '../io/pace.js';
import { formatShape } from '../tensor/shape.js';
import { boxOf, within, zoomCount } from './geometry.js';
import type { Choice, Picture, Summary, TensorView } from './protocol.js';
import { pictureOf, tableOf } from './tensor-picture.js';

/** More than this is read through only on request, so that a click never reads gigabytes. */
const MOST_UNASKED_ELEMENTS = 2 ** 27;
/** The picture of such a tensor starts with no more than this many. */
const MOST_FIRST_ELEMENTS = 2 ** 20;

function firstZoom(layout: Layout): number {
  for (let zoom = 0; ; zoom++) {
    const { width, height } = boxOf(layout, { zoom });
    if (width * height <= MOST_FIRST_ELEMENTS) return zoom;
  }
}

function summaryOf({ tensors, stats, histogram: { low, width, counts } }: Survey): Summary {
  const { finiteMin, finiteMax, mean, nans, infinities } = stats;
  const { dtype } = tensors[0];
  const isComplex = dtype.startsWith('complex');
  const digitsOf = isComplex || tensors.some((other) => other.dtype !== dtype) ? 'float64' : dtype;
  const extreme = (target: Target, value: number | bigint | undefined) => ({
    name: infinities > 0 ? `finite ${target}` : target,
    text: value === undefined ? '-' : fullDigits(value, digitsOf),
    target: value === undefined ? undefined : target,
  });
  return {
    title: `${isComplex ? 'Magnitudes in' : 'Histogram of'} the whole ${tensors.length > 1 ? 'list' : 'tensor'}`,
    low: formatNumber(finiteMin),
    high: formatNumber(finiteMax),
    bins: counts.map((count, bin) => ({
      count,
      label: `${formatCount(count)} from ${formatNumber(low + bin * width)}`,
    })),
    figures: [
      { name: 'NaNs', text: formatCount(nans), target: nans > 0 ? 'NaN' : undefined },
      { name: 'infinities', text: formatCount(infinities), target: infinities > 0 ? 'infinity' : undefined },
      extreme('minimum', finiteMin),
      extreme('maximum', finiteMax),
      { name: 'mean', text: formatNumber(mean), target: undefined },
    ],
  };
}

/** The survey of the tensors goes on while the choice changes, and ends with `close`. */
export class ShownTensors {
  readonly tensors: readonly LazyTensor[];
  readonly #onProgress: (share: number) => void;
  readonly #closing = new AbortController();
  #survey: Promise<Survey> | undefined;
  /** Choosing another element of the same picture does not draw it again. */
  #drawn: { key: string; picture: Picture } | undefined;

  constructor(tensors: readonly LazyTensor[], onProgress: (share: number) => void) {
    this.tensors = tensors;
    this.#onProgress = onProgress;
  }

  close(): void {
    this.#closing.abort();
  }

  /** All that the page shows for a choice. */
  async view(wanted: Choice, signal: AbortSignal): Promise<TensorView> {
    const { heat = false, whole = false } = wanted;
    const isSurveyed = whole || elementsIn(this.tensors) <= MOST_UNASKED_ELEMENTS;
    const survey = isSurveyed ? await orAbort(this.#surveyed(), signal) : undefined;
    const { member, index: at } = this.#positionOf(wanted);
    const tensor = (survey ?? this).tensors[member];
    const { dtype, shape } = tensor;
    const layout = layoutOf(tensor);
    const zoom = within(wanted.zoom ?? (survey ? 0 : firstZoom(layout)), zoomCount(layout));
    const box = boxOf(layout, { at, zoom, corner: wanted.corner });
    const choice = { member, at, zoom, corner: [box.top, box.left], heat, whole };
    const plane = at.filter((_, axis) => axis !== layout.rowAxis && axis !== layout.columnAxis);
    const key = JSON.stringify([member, plane, box, heat, whole]);
    const isEmpty = shape.includes(0);
    if (!isEmpty && this.#drawn?.key !== key) {
      const onRun = this.#counter(box.width * box.height, signal);
      this.#drawn = { key, picture: await pictureOf(tensor, choice, box, survey?.stats, onRun) };
    }
    return {
      choice,
      type: `${dtype} ${formatShape(shape)} · ${formatBytes(bytesIn([tensor]))}`,
      shape,
      layout,
      picture: isEmpty ? undefined : this.#drawn?.picture,
      table: isEmpty ? undefined : await tableOf(tensor, choice),
      summary: survey && summaryOf(survey),
      size: formatBytes(bytesIn(this.tensors)),
    };
  }

  /** The next place of a target after the chosen element, or before it. */
  async find(target: Target, from: Choice, step: 1 | -1, signal: AbortSignal): Promise<Position | undefined> {
    const { tensors, stats, mayHold } = await orAbort(this.#surveyed(), signal);
    const sought = {
      NaN: Number.NaN,
      infinity: Number.POSITIVE_INFINITY,
      minimum: stats.finiteMin,
      maximum: stats.finiteMax,
    }[target];
    if (sought === undefined) return undefined;
    return findNext(tensors, sought, this.#positionOf(from), step, {
      onRun: pacer(signal),
      mayHold: (member, start) => mayHold(target, member, start),
    });
  }

  #positionOf({ member: wanted, at }: Choice): Position {
    const member = within(wanted, this.tensors.length);
    return { member, index: this.tensors[member].shape.map((length, axis) => within(at?.[axis], length)) };
  }

  #counter(total: number, signal: AbortSignal): OnRun {
    const pace = pacer(signal);
    let done = 0;
    return (count) => {
      done += count;
      this.#onProgress(done / total);
      return pace();
    };
  }

  #surveyed(): Promise<Survey> {
    const pace = pacer(this.#closing.signal);
    this.#survey ??= surveyOf(this.tensors, (share) => {
      this.#onProgress(share);
      return pace();
    }).catch((error) => {
      this.#survey = undefined;
      throw error;
    });
    return this.#survey;
  }
}
