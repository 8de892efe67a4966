import { printable } from '../files/text.js';

/** A number that JSON cannot hold exactly becomes its text. */
export function jsonNumber(value: number | bigint | undefined): number | string | null {
  if (value === undefined) return null;
  const fits = typeof value === 'bigint' ? Number.isSafeInteger(Number(value)) : Number.isFinite(value);
  return fits ? Number(value) : String(value);
}

/** One line of JSON that is safe on a terminal. Escapes mean the same inside JSON's strings, which is where they fall. */
export const jsonLine = (value: object): string => printable(JSON.stringify(value));
