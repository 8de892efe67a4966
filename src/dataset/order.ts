// The order in which an epoch visits records. It is frozen: a run resumed on a later release sees the same one.

/** The finalizer of MurmurHash3. */
function mix(word: number): number {
  let x = Math.imul(word ^ (word >>> 16), 0x85ebca6b);
  x = Math.imul(x ^ (x >>> 13), 0xc2b2ae35);
  return x ^ (x >>> 16);
}

/** sfc32, whose 96 bits of seeded state keep every pair of seed and epoch apart. Gives numbers from 0 up to 1. */
function generator(seed: number, epoch: number): () => number {
  let a = mix(seed);
  let b = mix(epoch);
  let c = mix(Math.floor(seed / 2 ** 32) ^ mix(Math.floor(epoch / 2 ** 32)));
  let counter = 1;
  const word = (): number => {
    const result = (a + b + counter++) | 0;
    a = b ^ (b >>> 9);
    b = (c + (c << 3)) | 0;
    c = (((c << 21) | (c >>> 11)) + result) | 0;
    return result >>> 0;
  };
  for (let i = 0; i < 16; i++) word();
  return () => ((word() >>> 11) * 2 ** 32 + word()) / 2 ** 53;
}

/** A Fisher-Yates shuffle of 0 to `length` − 1. */
export function shuffledOrder(length: number, seed: number, epoch: number): Uint32Array {
  const order = new Uint32Array(length);
  const random = generator(seed, epoch);
  for (let index = 0; index < length; index++) {
    const other = Math.floor(random() * (index + 1));
    order[index] = order[other];
    order[other] = index;
  }
  return order;
}
