import { decodeUtf8 } from '../bytes.js';
import type { KernelInstance } from '../kernel/instance.js';
import { placesOf } from '../tensor/tensor-map.js';

interface KnownNames {
  lengths: number[];
  text: Uint8Array;
  places: ReadonlyMap<string, number>;
}

// The batches of a pipeline repeat their names, and comparing bytes is far cheaper than making strings.
const KNOWN_SETS = 4;
const KNOWN_BYTES = 2 ** 20;
const known: KnownNames[] = [];
let nextToReplace = 0;

function matches({ lengths, text }: KnownNames, { words, bytes }: KernelInstance, entriesWord: number): boolean {
  for (let place = 0; place < lengths.length; place++) {
    if (words[entriesWord + place * 2] !== lengths[place]) return false;
  }
  const textAt = (entriesWord + lengths.length * 2) * 4;
  for (let i = 0; i < text.length; i++) if (bytes[textAt + i] !== text[i]) return false;
  return true;
}

/** The names of a checked table whose `count` entries start at `entriesWord`, each with its place. */
export function readNames(scratch: KernelInstance, entriesWord: number, count: number): ReadonlyMap<string, number> {
  for (const names of known) {
    if (names.lengths.length === count && matches(names, scratch, entriesWord)) return names.places;
  }
  const textAt = (entriesWord + count * 2) * 4;
  const lengths: number[] = [];
  let textBytes = 0;
  for (let place = 0; place < count; place++) {
    lengths.push(scratch.words[entriesWord + place * 2]);
    textBytes += lengths[place];
  }
  const text = scratch.bytes.subarray(textAt, textAt + textBytes);
  // One call of the decoder serves all names when they are ASCII.
  const joined = decodeUtf8(text, 'a name');
  let end = 0;
  const places = placesOf(
    lengths.map((length) => {
      end += length;
      if (joined.length === textBytes) return joined.slice(end - length, end);
      return decodeUtf8(text.subarray(end - length, end), 'a name');
    }),
  );
  if (textBytes + count * 8 <= KNOWN_BYTES) {
    known[nextToReplace] = { lengths, text: text.slice(), places };
    nextToReplace = (nextToReplace + 1) % KNOWN_SETS;
  }
  return places;
}
