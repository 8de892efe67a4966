// Where to draw rings, so that one bad value among millions is seen.
import type { Dots } from '../files/shrink.js';
import type { Mark } from './protocol.js';

/** The picture is cut into this many squares a side, and each gets at most one ring of a kind. */
const SQUARES = 24;
/** Dots are large enough to see by themselves in a picture with no more than this many a side. */
const MOST_PLAIN_SIDE = 48;
/** A dot with this many of its kind within `REACH` is part of a patch, which needs no ring. */
const PATCH_DOTS = 12;
const REACH = 3;
/** More outliers than this are the shape of the data, and get no rings. */
const MOST_OUTLIERS = 16;

const kindOf = (value: number): Mark['kind'] | undefined =>
  Number.isFinite(value) ? undefined : Number.isNaN(value) ? 'NaN' : 'infinity';

function isInPatch({ width, height, values }: Dots, dot: number): boolean {
  const [x, y] = [dot % width, Math.floor(dot / width)];
  let count = 0;
  for (let row = Math.max(y - REACH, 0); row <= Math.min(y + REACH, height - 1) && count < PATCH_DOTS; row++) {
    for (let column = Math.max(x - REACH, 0); column <= Math.min(x + REACH, width - 1); column++) {
      if (kindOf(values[row * width + column]) === kindOf(values[dot])) count++;
    }
  }
  return count >= PATCH_DOTS;
}

/** The kinds of bad value among the channels of a picture, and the rings for those that stand alone. */
export function marksOf(channels: readonly Dots[]): { kinds: Mark['kind'][]; marks: Mark[] } {
  const { width, height } = channels[0];
  const needsRings = Math.max(width, height) > MOST_PLAIN_SIDE;
  const kinds = new Set<Mark['kind']>();
  const marks = new Map<string, Mark>();
  const ring = (kind: Mark['kind'], dot: number): void => {
    const [x, y] = [((dot % width) + 0.5) / width, (Math.floor(dot / width) + 0.5) / height];
    kinds.add(kind);
    marks.set(`${kind} ${Math.floor(x * SQUARES)} ${Math.floor(y * SQUARES)}`, { kind, x, y });
  };
  for (const dots of channels) {
    if (needsRings && dots.outliers.length <= MOST_OUTLIERS) for (const dot of dots.outliers) ring('outlier', dot);
    for (let dot = 0; dot < dots.values.length; dot++) {
      const kind = kindOf(dots.values[dot]);
      if (!kind) continue;
      kinds.add(kind);
      if (needsRings && !isInPatch(dots, dot)) ring(kind, dot);
    }
  }
  return { kinds: [...kinds].sort(), marks: [...marks.values()] };
}
