// The messages of a service repeat their names while all else changes, and comparing words is far cheaper than making
// strings and a Map. So recent sets of names are kept by a hash. One is used only after a comparison of every byte.
import { decodeUtf8 } from '../bytes.js';
import type { KernelInstance } from '../kernel/instance.js';
import { placesOf } from '../tensor/tensor-map.js';

type Places = ReadonlyMap<string, number>;

interface KnownNames {
  /** The length of each name. */
  lengths: number[];
  /** The words of their text. The last has only the bytes that belong to it. */
  text: number[];
  places: Places;
}

/** Each hash leads to two slots, the newer set first, so that two kinds of message never push each other out. */
const SLOT_PAIRS = 256;
/** All sets are dropped when they add up to more than this. */
const MOST_WORDS = 2 ** 18;

let known: (KnownNames | undefined)[] = [];
let knownWords = MOST_WORDS;

function decodeNames({ words, bytes }: KernelInstance, entriesWord: number, count: number, textBytes: number): Places {
  const textAt = (entriesWord + count * 2) * 4;
  const text = bytes.subarray(textAt, textAt + textBytes);
  // One call of the decoder serves all names when they are ASCII.
  const joined = decodeUtf8(text, 'a name');
  const names: string[] = [];
  for (let place = 0, start = 0; place < count; place++) {
    const end = start + words[entriesWord + place * 2];
    names.push(
      joined.length === textBytes ? joined.slice(start, end) : decodeUtf8(text.subarray(start, end), 'a name'),
    );
    start = end;
  }
  return placesOf(names);
}

function matches({ lengths, text }: KnownNames, words: Uint32Array, entriesWord: number, tail: number): boolean {
  for (let i = 0; i < lengths.length; i++) if ((words[entriesWord + i * 2] | 0) !== lengths[i]) return false;
  const textWord = entriesWord + lengths.length * 2;
  const last = text.length - 1;
  for (let i = 0; i < last; i++) if ((words[textWord + i] | 0) !== text[i]) return false;
  return tail === text[last];
}

/**
 * Gives each name's place, for a checked table whose `count` entries start at `entriesWord` of the scratch instance.
 * `hash` is the kernels' hash of the text.
 */
export function readNames(
  scratch: KernelInstance,
  entriesWord: number,
  count: number,
  textBytes: number,
  hash: number,
): Places {
  const { words } = scratch;
  const textWord = entriesWord + count * 2;
  const lastWord = textWord + (textBytes >> 2);
  const tail = words[lastWord] & ((1 << ((textBytes & 3) * 8)) - 1);
  const slot = (hash & (SLOT_PAIRS - 1)) * 2;
  for (let way = slot; way < slot + 2; way++) {
    const names = known[way];
    if (names?.lengths.length === count && matches(names, words, entriesWord, tail)) return names.places;
  }
  const places = decodeNames(scratch, entriesWord, count, textBytes);
  const size = count + lastWord - textWord + 1;
  if (size > MOST_WORDS) return places;
  knownWords += size;
  if (knownWords > MOST_WORDS) [known, knownWords] = [new Array(SLOT_PAIRS * 2).fill(undefined), size];
  const lengths = Array.from({ length: count }, (_, place) => words[entriesWord + place * 2] | 0);
  const text = [...new Int32Array(words.buffer, textWord * 4, lastWord - textWord), tail];
  known[slot + 1] = known[slot];
  known[slot] = { lengths, text, places };
  return places;
}
