import { readFileSync } from 'node:fs';
import { decodeEnvelope, decodeFrames, encodeEnvelope, encodeFrames } from 'tensorwire/formats';
import { describe, expect, test } from 'vitest';
import { concatBytes } from '../../src/bytes.js';
import { refusal } from '../support/errors.js';
import { manifest, tagged } from '../support/tagged.js';
import { shared } from '../support/tools.js';

/** Optional entries that hold a dtype or a value with no counterpart here. The other optional ones must decode. */
const NO_COUNTERPART = /datetime64|strings|other-builtins|complex32|fnuz|e8m0/;

const FORMATS = {
  frames: {
    read: ({ parts }) => decodeFrames(parts.map((part) => readFileSync(shared('golden', part)))),
    rewrite: (value) => decodeFrames(encodeFrames(value)),
  },
  envelope: {
    read: ({ file }) => decodeEnvelope(readFileSync(file)),
    rewrite: (value) => decodeEnvelope(concatBytes(encodeEnvelope(value))),
  },
};

describe.each(Object.entries(FORMATS))('%s', (format, { read, rewrite }) => {
  test.each(manifest(shared('golden'), format))('$path', (entry) => {
    if (entry.expected?.$refuse) {
      expect(() => read(entry)).toThrow(expect.objectContaining({ name: 'TensorwireError' }));
    } else if (entry.optional && NO_COUNTERPART.test(entry.path)) {
      expect(() => read(entry)).toThrow(refusal('UNSUPPORTED'));
    } else {
      expect(tagged(read(entry))).toEqual(entry.expected);
      expect(tagged(rewrite(read(entry)))).toEqual(entry.expected);
    }
  });
});
