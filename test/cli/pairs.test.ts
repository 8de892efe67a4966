import { describe, test } from 'vitest';
import { cli } from '../support/cli.js';
import { checkPairs, FORMATS } from '../support/conversions.js';
import { seeded } from '../support/random.js';

const { tensor } = seeded(1);

describe.each(FORMATS)('from %s to every format and back', (format) => {
  test('one tensor', () => checkPairs(cli, format, new Map([['x', tensor('float32', [2, 3])]])));

  test('several, with awkward names', () => {
    const batch = new Map([
      ['z', tensor('bool', [3])],
      ['10', tensor('int64', [3, 0])],
      ['2', tensor('float16', [3, 2, 2])],
      ['__proto__', tensor('uint64', [3])],
    ]);
    return checkPairs(cli, format, batch, { npy: /npy holds one tensor, and this has 4/ });
  });
});

test('a list goes only where lists are held', () => {
  const batch = new Map([['boxes', [tensor('float32', [2, 4]), tensor('float32', [0, 4])]]]);
  const refusal = /holds no lists, and "boxes" is a list of 2/;
  return checkPairs(cli, 'native', batch, { safetensors: refusal, npy: refusal, npz: refusal });
});

test('a dtype goes only where it is held', () => {
  const lacks = /bfloat16, which numpy lacks; --cast float32/;
  const refusals = { npy: lacks, npz: lacks, columns: /no bfloat16/, pyarrow: /bfloat16/ };
  return checkPairs(cli, 'safetensors', new Map([['w', tensor('bfloat16', [2])]]), refusals);
});
