// Assertions and sample data that need nothing from the runtime.

export function check(condition, message) {
  if (!condition) throw new Error(message);
}

export function checkItems(actual, expected, subject) {
  check(actual.length === expected.length, `${subject} has ${actual.length} items; expected ${expected.length}`);
  for (let i = 0; i < expected.length; i++) {
    if (!Object.is(actual[i], expected[i]))
      throw new Error(`${subject}[${i}] is ${actual[i]}; expected ${expected[i]}`);
  }
}

export async function checkFails(code, action) {
  let outcome = 'no error';
  try {
    await action();
  } catch (error) {
    outcome = error.name === 'TensorwireError' ? error.code : String(error);
  }
  check(outcome === code, `expected ${code}; got ${outcome}`);
}

export const isShared = (view) => view.buffer[Symbol.toStringTag] === 'SharedArrayBuffer';

const bytesOf = (view) => new Uint8Array(view.buffer, view.byteOffset, view.byteLength);

export const join = (parts) => Uint8Array.from(parts.flatMap((part) => [...part]));

export const ramp = (length, start = 0) => Float32Array.from({ length }, (_, i) => start + i / 4);

export const noise = (length, seed = 1) =>
  Uint8Array.from({ length }, (_, i) => Math.imul(i + seed, 2654435761) >>> 24);

/** A batch input with each kind of entry. */
export const sample = (step = 0) =>
  new Map([
    ['ids', { dtype: 'int64', shape: [3], data: BigInt64Array.of(2n ** 53n + 1n, -(2n ** 63n), BigInt(step)) }],
    ['flags', { dtype: 'bool', shape: [3], data: Uint8Array.of(1, 0, 1) }],
    ['größe 画像', { dtype: 'float32', shape: [40, 50], data: ramp(2000, step) }],
    ['boxes', [2, 0, 1].map((rows) => ({ dtype: 'float32', shape: [rows, 4], data: ramp(rows * 4) }))],
  ]);

export function checkSample(batch, step = 0) {
  const expected = sample(step);
  checkItems([...batch.keys()], [...expected.keys()], 'the names');
  for (const [name, value] of expected) {
    const list = batch.list(name);
    check(list.length === [value].flat().length, `${name} has ${list.length} tensors`);
    [value].flat().forEach(({ dtype, shape, data }, i) => {
      checkItems([list[i].dtype, ...list[i].shape], [dtype, ...shape], `the type of ${name}`);
      checkItems(list[i].data, data, name);
    });
  }
}

async function flatten(value) {
  if (ArrayBuffer.isView(value)) {
    const digest = await crypto.subtle.digest('SHA-256', new Uint8Array(bytesOf(value)));
    return Array.from(new Uint8Array(digest, 0, 12), (byte) => byte.toString(16).padStart(2, '0')).join('');
  }
  if (typeof value !== 'object' || value === null) return String(value);
  const items = Symbol.iterator in value ? [...value] : Object.entries(value);
  return `[${(await Promise.all(items.map(flatten))).join()}]`;
}

/** A short text that depends on every byte, name and number in the value. */
export const fingerprint = async (value) => flatten(new TextEncoder().encode(await flatten(value)));

const EMPTY_MODULE = Uint8Array.of(0, 0x61, 0x73, 0x6d, 1, 0, 0, 0);

/** The kinds of code generation that are off here, which shows that the suite ran under the rules it was meant to. */
export function refusals() {
  const attempts = { strings: () => new Function('return 1')(), bytes: () => new WebAssembly.Module(EMPTY_MODULE) };
  return Object.keys(attempts).filter((kind) => {
    try {
      return !attempts[kind]();
    } catch {
      return true;
    }
  });
}
