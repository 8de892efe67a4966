// Refuses a file in a format that no reader takes.
import { fail } from '../errors.js';
import { describeFormat, type FormatName, findFormat, hexStart, KNOWN_FORMATS } from '../known-formats.js';

/** Refuses a format that was recognised by other means than its first bytes. */
export function refuseFormat(name: FormatName): never {
  return fail(
    'UNSUPPORTED',
    describeFormat(KNOWN_FORMATS.find(([known]) => known === name) as (typeof KNOWN_FORMATS)[number]),
  );
}

/** Refuses a file that no reader recognised, given its first bytes. */
export function refuseUnknown(head: Uint8Array): never {
  if (head.length === 0) fail('TRUNCATED', 'it is empty');
  const format = findFormat(head);
  if (format && !format[2].includes('openTensors')) fail('UNSUPPORTED', describeFormat(format));
  return fail('UNSUPPORTED', `it is not in a known tensor format; it starts with ${hexStart(head)}`);
}
