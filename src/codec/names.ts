import { decodeUtf8 } from '../bytes.js';
import type { Machine } from '../kernel/machine.js';
import { placesOf } from '../tensor/tensor-map.js';

interface KnownNames {
  lengths: number[];
  text: Uint8Array;
  places: ReadonlyMap<string, number>;
}

// The batches of a pipeline repeat their names, and comparing bytes is far cheaper than making strings.
const KNOWN_SETS = 4;
const KNOWN_TEXT_BYTES = 65536;
const known: KnownNames[] = [];
let nextToReplace = 0;

function matches({ lengths, text }: KnownNames, { words, bytes }: Machine, entriesWord: number): boolean {
  for (let place = 0; place < lengths.length; place++) {
    if (words[entriesWord + place * 2] !== lengths[place]) return false;
  }
  const textAt = (entriesWord + lengths.length * 2) * 4;
  for (let i = 0; i < text.length; i++) if (bytes[textAt + i] !== text[i]) return false;
  return true;
}

function readName(bytes: Uint8Array, start: number, length: number, place: number): string {
  let name = '';
  // Up to 12 characters V8 joins into a flat string, and beats the decoder's call.
  while (length <= 12 && name.length < length && bytes[start + name.length] < 0x80) {
    name += String.fromCharCode(bytes[start + name.length]);
  }
  return name.length === length ? name : decodeUtf8(bytes.subarray(start, start + length), `name ${place}`);
}

/** The names of a checked table whose `count` entries start at `entriesWord`, each with its place. */
export function readNames(bench: Machine, entriesWord: number, count: number): ReadonlyMap<string, number> {
  for (const names of known) {
    if (names.lengths.length === count && matches(names, bench, entriesWord)) return names.places;
  }
  const textAt = (entriesWord + count * 2) * 4;
  const lengths: number[] = [];
  const names: string[] = [];
  let end = textAt;
  for (let place = 0; place < count; place++) {
    const length = bench.words[entriesWord + place * 2];
    names.push(readName(bench.bytes, end, length, place));
    lengths.push(length);
    end += length;
  }
  const places = placesOf(names);
  if (end - textAt <= KNOWN_TEXT_BYTES) {
    known[nextToReplace] = { lengths, text: bench.bytes.slice(textAt, end), places };
    nextToReplace = (nextToReplace + 1) % KNOWN_SETS;
  }
  return places;
}
