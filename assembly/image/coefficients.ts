// The coefficients of one axis. Pillow computes them in float64 in this order, and any other order changes some bytes.
import { FRACTION_BITS, LOW_BITS, TABLE_ENTRY_HEAD_BYTES, TAP_PAIR_BYTES } from '../../src/image/table-layout';

function sinc(x: f64): f64 {
  return x === 0 ? 1 : Math.sin(x * Math.PI) / (x * Math.PI);
}

/** A filter goes by its radius: 1 is bilinear, 2 is bicubic and 3 is Lanczos. */
@inline
function weightAt(radius: f64, d: f64): f64 {
  if (d >= radius) return 0;
  if (radius === 1) return 1 - d;
  if (radius === 3) return sinc(d) * sinc(d / 3);
  return d < 1 ? (1.5 * d - 2.5) * d * d + 1 : (((d - 5) * d + 8) * d - 4) * -0.5;
}

/**
 * Writes an entry every `entryBytes` for `count` results from `first` on, where `from` pixels become `to`.
 * `weightsPtr` has room for the weights of one result.
 */
export function buildTable(
  tablePtr: usize,
  entryBytes: usize,
  weightsPtr: usize,
  radius: f64,
  from: i32,
  to: i32,
  first: i32,
  count: i32,
): void {
  const scale = <f64>from / <f64>to;
  const stretch = max(scale, 1);
  const support = radius * stretch;
  const shrink = 1 / stretch;
  memory.fill(tablePtr, 0, entryBytes * count);
  for (let result = first; result < first + count; result++, tablePtr += entryBytes) {
    const centre = (<f64>result + 0.5) * scale;
    const start = max(<i32>(centre - support + 0.5), 0);
    const end = min(<i32>(centre + support + 0.5), from);
    let sum: f64 = 0;
    let largest: f64 = 0;
    for (let x = start; x < end; x++) {
      const weight = weightAt(radius, abs((<f64>x - centre + 0.5) * shrink));
      store<f64>(weightsPtr + (x - start) * 8, weight);
      sum += weight;
      if (abs(weight) > largest) largest = abs(weight);
    }
    if (sum === 0) sum = 1;
    // The largest rough coefficient has 15 bits, with room to be rounded up.
    const dropped = max(17 - clz(<i32>(abs(largest / sum) * 1.001 * <f64>(1 << FRACTION_BITS))), 0);
    let least = 1 << (FRACTION_BITS - 1);
    let range = 0;
    store<i32>(tablePtr, start >> 1);
    store<i32>(tablePtr, (end + 1) >> 1, 4);
    for (let x = start; x < end; x++) {
      const weight = load<f64>(weightsPtr + (x - start) * 8) / sum;
      const coefficient = <i32>(weight * <f64>(1 << FRACTION_BITS) + copysign(0.5, weight));
      const ptr = tablePtr + ((x >> 1) - (start >> 1)) * TAP_PAIR_BYTES + (x & 1) * 2;
      store<i16>(ptr, coefficient >> LOW_BITS, TABLE_ENTRY_HEAD_BYTES);
      store<i16>(ptr, coefficient & ((1 << LOW_BITS) - 1), TABLE_ENTRY_HEAD_BYTES + 4);
      const rough = (coefficient + ((1 << dropped) >> 1)) >> dropped;
      const error = (coefficient - (rough << dropped)) * 255;
      store<i16>(ptr, rough, TABLE_ENTRY_HEAD_BYTES + 8);
      least += min(error, 0);
      range += abs(error);
    }
    store<i32>(tablePtr, dropped, 8);
    store<i32>(tablePtr, least, 12);
    store<i32>(tablePtr, range, 16);
  }
}
