// Mutations that know where a file's numbers lie, and plain ones for the bytes between.

export const join = (parts) => {
  const whole = new Uint8Array(parts.reduce((sum, part) => sum + part.length, 0));
  let end = 0;
  for (const part of parts) {
    whole.set(part, end);
    end += part.length;
  }
  return whole;
};

export const bufferOf = (bytes) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
export const viewOf = (bytes) => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
export const latin1 = (text) => Buffer.from(text, 'latin1');
export const oneIn = (random, count) => random.int(1, count) === 1;

/** Calls `step` once as a rule, and now and then a few times: most files with many faults stop at the first. */
export function repeatedly(random, step) {
  do step();
  while (oneIn(random, 3));
}

const WORD = new BigUint64Array(1);
const WORD_BYTES = new Uint8Array(WORD.buffer);

export function getField(bytes, { at, width, bigEndian }) {
  for (let i = 0; i < 8; i++) WORD_BYTES[i] = i < width ? bytes[at + (bigEndian ? width - 1 - i : i)] : 0;
  return WORD[0];
}

export function setField(bytes, { at, width, bigEndian }, value) {
  for (let i = 0, rest = BigInt(value); i < width; i++, rest >>= 8n) {
    bytes[at + (bigEndian ? width - 1 - i : i)] = Number(rest & 0xffn);
  }
  return bytes;
}

export const littleEndian = (value, width) => setField(new Uint8Array(width), { at: 0, width }, value);

const EDGE_BITS = [6, 7, 8, 15, 16, 20, 24, 28, 30, 31, 32, 40, 52, 53, 62, 63];

/** A number that a careless check would let through, in place of `old` in a file of `size` bytes. */
export function awkwardNumber(random, old = 0n, size = 0) {
  const near = (value) => BigInt(value) + BigInt(random.int(-1, 1));
  return random.pick([
    () => 0n,
    () => BigInt(random.int(-2, 20)),
    () => old + BigInt(random.pick([-1, 1]) * random.pick([1, 1, 2, 4, 8, 16, 64])),
    () => random.pick([old * 2n, old / 2n, -old]),
    () => old ^ (1n << BigInt(random.int(0, 7))),
    () => near(1n << BigInt(random.pick(EDGE_BITS))),
    () => old + (1n << BigInt(random.pick(EDGE_BITS))),
    () => random.pick([near(size), BigInt(random.int(0, size))]),
  ])();
}

const GETTERS = Object.getOwnPropertyNames(DataView.prototype).filter((name) => name.startsWith('get'));

/**
 * Every number that `parse` reads from `bytes` through a DataView: lengths, offsets, counts, opcodes, vtable slots.
 * Watching a parser on a sound file finds them all, and keeps up with the parser.
 */
export function traceFields(bytes, parse) {
  const fields = new Map();
  const originals = GETTERS.map((name) => [name, DataView.prototype[name]]);
  for (const [name, original] of originals) {
    const width = Number(/\d+/.exec(name)[0]) / 8;
    DataView.prototype[name] = function (offset, isLittleEndian) {
      const at = this.byteOffset + offset - bytes.byteOffset;
      if (this.buffer === bytes.buffer) fields.set(`${at}+${width}`, { at, width, bigEndian: !isLittleEndian });
      return original.call(this, offset, isLittleEndian);
    };
  }
  try {
    parse(bytes);
  } catch (error) {
    // Some fixtures are bad on purpose. What was read up to the refusal still counts.
    if (error.name !== 'TensorwireError') throw error;
  } finally {
    for (const [name, original] of originals) DataView.prototype[name] = original;
  }
  return [...fields.values()];
}

/** A file to mutate. */
export function sample(source, parse) {
  const bytes = new Uint8Array(source);
  return { bytes, fields: traceFields(bytes, parse) };
}

function changeField(random, bytes, fields) {
  const place = random.int(0, fields.length - 1);
  const field = fields[place];
  const old = getField(bytes, field);
  const value = oneIn(random, 6) ? getField(bytes, random.pick(fields)) : awkwardNumber(random, old, bytes.length);
  setField(bytes, field, value);
  // A file states some numbers twice, such as a row count and each column's length. Changing all keeps them agreed.
  if (!oneIn(random, 5) || old === 0n) return;
  for (const other of fields) {
    const isTwin = other.width >= 4 && bytes[other.at] === Number(old & 0xffn) && getField(bytes, other) === old;
    if (isTwin && !oneIn(random, 8)) setField(bytes, other, value);
  }
}

/** A copy with a few bytes changed, dropped, added or repeated. */
export function mutateBytes(random, source) {
  const bytes = new Uint8Array(source);
  const at = random.int(0, Math.max(bytes.length - 1, 0));
  const from = random.int(0, bytes.length);
  const run = random.pick([1, 2, 4, 8, 16, 64]);
  switch (random.int(0, 9)) {
    case 0:
      return bytes.subarray(0, at);
    case 1:
      return join([bytes.subarray(0, at), bytes.subarray(at + run)]);
    case 2:
      return join([bytes.subarray(0, at), random.bytes(run), bytes.subarray(at)]);
    case 3:
      return join([bytes.subarray(0, at), bytes.subarray(from)]);
    case 4:
      return bytes.copyWithin(at, from, from + run);
    case 5:
      return bytes.fill(random.pick([0, 0xff]), at, at + run);
    default:
      repeatedly(random, () => {
        bytes[random.int(0, bytes.length)] ^= oneIn(random, 2) ? 1 << random.int(0, 7) : random.int(1, 255);
      });
      return bytes;
  }
}

/** A copy with some of its fields changed, or now and then any of its bytes. */
export function mutateFields(random, { bytes, fields }) {
  if (fields.length === 0 || oneIn(random, 5)) return mutateBytes(random, bytes);
  const mutant = new Uint8Array(bytes);
  repeatedly(random, () => changeField(random, mutant, fields));
  return mutant;
}

/** The `mutate` of a binary format, from sound files and a function that reads one. */
export function fileMutator(files, parse) {
  const samples = files.map((file) => sample(file, parse));
  return (random) => [mutateFields(random, random.pick(samples))];
}

/** The markers of msgpack that a big-endian number follows, by its width: bin, ext, uint, int, str, array and map. */
const MSGPACK_MARKERS = {
  1: '\xc4\xc7\xcc\xd0\xd9',
  2: '\xc5\xc8\xcd\xd1\xda\xdc\xde',
  4: '\xc6\xc9\xce\xd2\xdb\xdd\xdf',
  8: '\xcf\xd3',
};

/** A copy of some msgpack with a value of any kind, and of an awkward size, put in. Chance all but never spells one. */
export function mutateMsgpack(random, bytes) {
  if (oneIn(random, 2)) return mutateBytes(random, bytes);
  const width = random.pick([1, 2, 4, 4, 4, 8]);
  const number = setField(new Uint8Array(width), { at: 0, width, bigEndian: true }, awkwardNumber(random));
  const at = random.int(0, bytes.length);
  const marker = random.pick(latin1(MSGPACK_MARKERS[width]));
  return join([bytes.subarray(0, at), [marker], number, bytes.subarray(at + random.int(0, 1))]);
}

/** A copy of a list of tokens with some dropped, repeated, swapped, changed by `change`, or taken from `stock`. */
export function mutateTokens(random, source, stock, change) {
  const tokens = source.slice();
  repeatedly(random, () => {
    const at = random.int(0, tokens.length - 1);
    const other = random.int(0, tokens.length - 1);
    const run = random.pick([1, 1, 2, 3, 8]);
    const from = random.int(0, stock.length - 1);
    const choice = tokens.length === 0 ? 0 : random.int(0, 9);
    if (choice === 0) tokens.splice(at, 0, ...stock.slice(from, from + run));
    else if (choice === 1) tokens.splice(at, run);
    else if (choice === 2) [tokens[at], tokens[other]] = [tokens[other], tokens[at]];
    else if (choice === 3) tokens[at] = stock[from];
    else if (choice === 4) {
      const copies = Array(random.pick([1, 1, 1, 2, 3, 40, 120])).fill(tokens.slice(at, at + run));
      tokens.splice(at, 0, ...copies.flat());
    } else {
      // Most tokens are punctuation, which `change` has no other form for.
      for (let place = at; place < Math.min(at + 12, tokens.length); place++) {
        const changed = change(tokens[place]);
        if (changed === undefined) continue;
        tokens[place] = changed;
        break;
      }
    }
  });
  return tokens;
}

const TEXT_TOKEN = /"(?:[^"\\]|\\.)*"|'[^']*'|-?\d[\d.eE+-]*|\w+| +|./gs;
// biome-ignore format: a row for each kind
const WORDS = [
  '"__proto__"', '"constructor"', '"__metadata__"', '"__python__"', '""', '"\\ud800"', '"\\u001b[2J"', '"\\x"', '"\xff"',
  '"BOOL"', '"F64"', '"C64"', '"F8_E5M2"', '"bytes"', '"int"', '"float"', '"set"', '"tuple"', '"value"', '"-0.0"',
  "'>c16'", "'|b1'", "'<f2'", "'>i8'", "'|O'", "'<U0'", "'=u4'", "'\x1b'",
  'null', 'true', 'NaN', '-Infinity', 'True', 'False', 'None', '1e999', '-0', '0.5', '01', '3L', '9'.repeat(400),
  '[]', '{}', '()', '[[1]]', '{"a":{}}', '[', ']', '{', '}', '(', ')', ',', ':', '"', '\\', '\n', '\0', '\xef\xbb\xbf',
];

/** Drops or repeats all from a comma to the next at its depth, so that a whole member goes and the text still parses. */
function mutateMember(random, tokens) {
  const start = tokens.indexOf(',', random.int(0, tokens.length));
  if (start < 0) return tokens;
  let end = start + 1;
  for (let depth = 0; end < tokens.length && (depth > 0 || !/^[,\]})]$/.test(tokens[end])); end++) {
    depth += /^[[{(]$/.test(tokens[end]) - /^[\]})]$/.test(tokens[end]);
  }
  return oneIn(random, 2)
    ? tokens.toSpliced(start, end - start)
    : tokens.toSpliced(start, 0, ...tokens.slice(start, end));
}

/** For JSON and for Python literals. Numbers and words change in place, so the text often still parses. */
export function mutateText(random, bytes) {
  const tokens = bufferOf(bytes).toString('latin1').match(TEXT_TOKEN) ?? [];
  if (oneIn(random, 6)) return latin1(mutateMember(random, tokens).join(''));
  const change = (token) => {
    if (/^-?\d+$/.test(token) && !oneIn(random, 5)) return String(awkwardNumber(random, BigInt(token), bytes.length));
    return /^["'\w]/.test(token) ? random.pick(oneIn(random, 3) ? tokens : WORDS) : undefined;
  };
  return latin1(mutateTokens(random, tokens, WORDS, change).join(''));
}
