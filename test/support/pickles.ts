// Assembles pickles by hand, apart from the writer under test.

/** Bytes from pieces: a string has a byte for each character, and a number is one byte. */
export const assemble = (...pieces) =>
  new Uint8Array(
    Buffer.concat(
      pieces
        .flat(Number.POSITIVE_INFINITY)
        .map((piece) => (typeof piece === 'number' ? Buffer.of(piece) : Buffer.from(piece, 'latin1'))),
    ),
  );

export const u32 = (value) => [0, 8, 16, 24].map((shift) => (value >>> shift) & 0xff);
export const pickled = (...pieces) => assemble('\x80\x05', pieces, '.');
export const int = (value) => ['J', u32(value)];
export const str = (text) => ['X', u32(text.length), text];
export const bytes = (data) => ['B', u32(data.length), data];
export const tuple = (...items) => ['(', items, 't'];
export const ints = (...values) => tuple(...values.map(int));
export const list = (...items) => ['](', items, 'e'];
export const dict = (...items) => ['}(', items, 'u'];
export const named = (path) => `c${path.replace(/\.(\w+)$/, '\n$1')}\n`;
export const call = (path, ...args) => [named(path), tuple(...args), 'R'];
