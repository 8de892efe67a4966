// Mutates a pickle opcode by opcode, and keeps each operand's length right so that the rest still parses.
import { awkwardNumber, getField, join, latin1, littleEndian, mutateBytes, mutateTokens, oneIn } from './mutate.mjs';

const byOpcode = (groups) =>
  new Map(Object.entries(groups).flatMap(([size, opcodes]) => [...latin1(opcodes)].map((op) => [op, Number(size)])));

const FIXED_BYTES = byOpcode({ 1: '\x80Khq', 2: 'M', 4: 'Jjr', 8: 'G\x95' });
const LENGTH_BYTES = byOpcode({ 1: '\x8a\x8cUC', 4: '\x8bXTB', 8: '\x8d\x8e\x96' });
const LINES = byOpcode({ 1: 'I', 2: 'c' });
const [INTS, MEMO_READS, TEXTS, BLOBS, CONSTANTS] = ['KMJ\x8a', 'hj', '\x8cXU', 'CB\x8e\x96', 'N\x88\x89)'].map(latin1);
const [PROTO, GLOBAL, LONG1, BINBYTES, BINGET] = latin1('\x80c\x8aBh');

function tokenEnd(bytes, at) {
  const opcode = bytes[at];
  const width = LENGTH_BYTES.get(opcode);
  if (width)
    return at + width < bytes.length ? at + 1 + width + Number(getField(bytes, { at: at + 1, width })) : at + 1;
  let end = at + 1 + (FIXED_BYTES.get(opcode) ?? 0);
  for (let line = 0; line < (LINES.get(opcode) ?? 0); line++) end = bytes.indexOf(0x0a, end) + 1 || bytes.length;
  return end;
}

/** Each opcode with its operand. */
export function pickleTokens(bytes) {
  const tokens = [];
  for (let at = 0; at < bytes.length; at += tokens.at(-1).length) tokens.push(bytes.subarray(at, tokenEnd(bytes, at)));
  return tokens;
}

// biome-ignore format: a row for each kind
const RARE_TOKENS = [
  ...'()]}\x8fNRQb01aesut\x81\x85\x86\x87\x90\x91\x92\x93\x94\x97\x98', 'I12345678901\n', 'U\x01\xe9', 'r\xff\xff\xff\x00',
  ...['set', 'frozenset', 'bytes', 'bytearray', 'eval'].map((name) => `cbuiltins\n${name}\n`),
  ...['Counter', 'OrderedDict', 'defaultdict'].map((name) => `ccollections\n${name}\n`),
  ...['Size', 'complex128', 'BoolStorage'].map((name) => `ctorch\n${name}\n`),
].map(latin1);

/** A mutator that borrows tokens from all these pickles. It takes tokens and gives bytes. */
export function pickleMutator(pickles) {
  const stock = [...pickles.flatMap(pickleTokens), ...Array(8).fill(RARE_TOKENS).flat()];
  const texts = stock.filter(([opcode]) => TEXTS.includes(opcode));
  const globals = stock.filter(([opcode]) => opcode === GLOBAL);

  function change(random, token) {
    const [opcode] = token;
    if (INTS.includes(opcode)) return join([[LONG1, 9], littleEndian(awkwardNumber(random, BigInt(token[1] ?? 0)), 9)]);
    if (MEMO_READS.includes(opcode)) return Uint8Array.of(BINGET, random.int(0, 24));
    if (TEXTS.includes(opcode)) return random.pick(texts);
    if (CONSTANTS.includes(opcode)) return Uint8Array.of(random.pick(CONSTANTS));
    if (opcode === GLOBAL) return random.pick(globals);
    if (!BLOBS.includes(opcode)) return undefined;
    const data = token.subarray(1 + LENGTH_BYTES.get(opcode));
    // A torch storage is more pickles, inside bytes.
    const mutant = data[0] === PROTO ? mutate(random, pickleTokens(data)) : mutateBytes(random, data);
    return join([[BINBYTES], littleEndian(mutant.length, 4), mutant]);
  }

  function mutate(random, tokens) {
    if (oneIn(random, 8)) return mutateBytes(random, join(tokens));
    return join(mutateTokens(random, tokens, stock, (token) => change(random, token)));
  }
  return mutate;
}
