import { join } from 'node:path';
import { contiguous } from 'tensorwire';
import { expect, test } from 'vitest';
import { build, NUMBERS, randomRecipe } from '../kernel/random-recipes.js';
import { bytesOf } from '../kernel/reference.js';
import { seeded } from '../support/random.js';
import { python, ROOT } from '../support/tools.js';

test('random compositions of all the verbs equal numpy, byte for byte', () => {
  const nodes = Array.from({ length: 2000 }, (_, seed) => {
    const random = seeded(100_000 + seed);
    return randomRecipe(random, random.pick(NUMBERS), random.shape(3, 6), random.int(1, 5));
  });
  const script = join(ROOT, 'test/interop/python/compositions.py');
  const expected = JSON.parse(python(script, [], { input: JSON.stringify(nodes) }));
  for (const [seed, node] of nodes.entries()) {
    const { dtype, shape, data } = contiguous(build(node));
    expect([dtype, shape, Buffer.from(bytesOf(data)).toString('hex')], `seed ${seed}`).toEqual(expected[seed]);
  }
});
