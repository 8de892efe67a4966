// The rules of `cast`, a value at a time, in exact arithmetic.
import { DTYPES } from '../support/random.js';
import { forEachIndex } from './reference.js';

export const REAL_DTYPES = Object.keys(DTYPES).filter((dtype) => !dtype.startsWith('complex'));

/** Bits of exponent and of mantissa. */
const SMALL_FLOATS = { float8_e4m3fn: [4, 3], float8_e5m2: [5, 2], float16: [5, 10], bfloat16: [8, 7] };

function decodeSmall(dtype, bits) {
  const [exponentBits, digits] = SMALL_FLOATS[dtype];
  const signBit = 2 ** (exponentBits + digits);
  const exponent = (bits % signBit) >> digits;
  const mantissa = bits % 2 ** digits;
  const sign = bits >= signBit ? -1 : 1;
  if (dtype === 'float8_e4m3fn') {
    if (bits % signBit === 0x7f) return Number.NaN;
  } else if (exponent === 2 ** exponentBits - 1) return mantissa ? Number.NaN : sign / 0;
  const power = Math.max(exponent, 1) - (2 ** (exponentBits - 1) - 1) - digits;
  return sign * (exponent ? mantissa + 2 ** digits : mantissa) * 2 ** power;
}

/** A number or a bigint, rounded once to nearest even, with `digits` of mantissa and no power below `leastPower`. */
function rounded(value, digits, leastPower) {
  if (typeof value === 'number' && (!Number.isFinite(value) || value === 0)) return value;
  let whole = value < 0 ? -value : value;
  let power = 0;
  for (; typeof whole === 'number' && !Number.isInteger(whole); power -= 32) whole *= 2 ** 32;
  const big = BigInt(whole);
  const dropped = Math.max(0, big.toString(2).length - 1 - digits, leastPower - digits - power);
  const kept = big >> BigInt(dropped);
  const twiceRest = (big - (kept << BigInt(dropped))) * 2n;
  const unit = 1n << BigInt(dropped);
  const roundsUp = twiceRest > unit || (twiceRest === unit && kept % 2n === 1n);
  return (value < 0 ? -1 : 1) * Number(roundsUp ? kept + 1n : kept) * 2 ** (power + dropped);
}

function toFloat(dtype, value) {
  if (dtype === 'float64') return Number(value);
  if (dtype === 'float32') return Math.fround(rounded(value, 23, -126));
  const [exponentBits, digits] = SMALL_FLOATS[dtype];
  const result = rounded(value, digits, 2 - 2 ** (exponentBits - 1));
  if (dtype === 'float8_e4m3fn') return Math.abs(result) > 448 ? Number.NaN : result;
  return Math.abs(result) >= 2 ** (2 ** (exponentBits - 1)) ? result / 0 : result;
}

const nearestEven = (value) => (Math.abs(value % 1) === 0.5 ? 2 * Math.round(value / 2) : Math.round(value));

function toInteger(dtype, value, overflow) {
  const bits = 8 * DTYPES[dtype][1];
  const wrap = (whole) => (dtype.startsWith('u') ? BigInt.asUintN(bits, whole) : BigInt.asIntN(bits, whole));
  const least = dtype.startsWith('u') ? 0n : -(1n << BigInt(bits - 1));
  const hasWhole = typeof value === 'bigint' || Number.isFinite(value);
  const whole = hasWhole ? BigInt(typeof value === 'bigint' ? value : Math.trunc(value)) : 0n;
  if (hasWhole && wrap(whole) === whole) return whole;
  if (overflow === 'wrap') return wrap(whole);
  if (overflow === 'clamp') return value > 0 ? wrap(least - 1n) : value < 0 ? least : 0n;
  return undefined;
}

/** Bigints for bool and the integers, and numbers for the floats. */
export function valuesOf({ dtype, data }) {
  if (dtype in SMALL_FLOATS) return Array.from(data, (bits) => decodeSmall(dtype, bits));
  return dtype.startsWith('float') ? Array.from(data) : Array.from(data, BigInt);
}

/** The values that a cast should give, with undefined for each that it should refuse. */
export function castValues(from, shape, values, to, { scale, bias, axis, overflow, round: rule } = {}) {
  const isWide = [from, to].some((dtype) => /64|int32/.test(dtype));
  const round = isWide ? Number : Math.fround;
  const results = [];
  forEachIndex(shape, (index, position) => {
    const pick = (factor) => round(typeof factor === 'number' ? factor : factor[index.at(axis)]);
    let value = values[position];
    if (scale !== undefined) value = round(Number(value) * pick(scale));
    if (bias !== undefined) value = round(Number(value) + pick(bias));
    if (rule === 'nearest' && to.includes('int') && typeof value === 'number') value = nearestEven(value);
    if (to === 'bool') results.push(Number(value) === 0 ? 0n : 1n);
    else results.push(to.includes('float') ? toFloat(to, value) : toInteger(to, value, overflow));
  });
  return results;
}
