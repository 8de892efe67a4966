import { fail } from '../errors.js';
import { LIMITS } from '../limits.js';

/** Counts the text that one file puts in memory when it is opened. Past the limit, a value is left unread. */
export type SpendText = (bytes: number) => void;

/** Makes the count for one file. What is refused is not counted, so that a shorter value may still be read. */
export function textBudget(): SpendText {
  let spent = 0;
  return (bytes) => {
    if (spent + bytes > LIMITS.textBytes) {
      fail('UNSUPPORTED', `with it the file's text is past the textBytes limit of ${LIMITS.textBytes}`);
    }
    spent += bytes;
  };
}
