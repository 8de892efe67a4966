// Sound files to start from: the fixtures, and what the library writes.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pyFloat, pyTuple } from '../../src/formats/index.ts';
import { seeded } from '../support/random.ts';
import { ROOT } from '../support/root.ts';

const FIXTURES = join(ROOT, 'test/fixtures');
const PATHS = readdirSync(FIXTURES, { recursive: true }).sort();

/** The content of each fixture whose path matches. */
export function fixtures(pattern) {
  const paths = PATHS.filter((path) => pattern.test(path.replaceAll('\\', '/')));
  if (paths.length === 0) throw new Error(`no fixture matches ${pattern}`);
  return paths.map((path) => new Uint8Array(readFileSync(join(FIXTURES, path))));
}

export const jsonFixture = (path) => JSON.parse(readFileSync(join(FIXTURES, path), 'utf8'));
export const fromBase64 = (text) => new Uint8Array(Buffer.from(text, 'base64'));

const random = seeded(0);

/** Names to lone tensors, of dtypes that every format has. */
export const PLAIN_BATCH = new Map([
  ['image', random.tensor('uint8', [2, 3, 4])],
  ['画', random.tensor('float64', [3])],
  ['none', random.tensor('int16', [4, 0])],
  ['mask', random.tensor('bool', [5])],
  ['step', random.tensor('int64', [])],
]);

export const BATCHES = [
  PLAIN_BATCH,
  new Map(),
  new Map([['x', random.tensor('float32', [2, 2])]]),
  new Map([
    ['list', [random.tensor('complex128', [1, 2]), random.tensor('bfloat16', [3]), random.tensor('int8', [0])]],
    ['', []],
    ['__proto__', random.tensor('uint32', [1, 1, 1, 2, 1])],
  ]),
];

export const META = { epoch: 3, tags: ['a', 'é\n'], nested: { rate: 0.5, none: null, on: true } };

/** A Python value that every encoding of a dataset can hold. */
export const RECORD = new Map([
  ['image', random.bytes(20)],
  ['boxes', [random.tensor('float32', [2, 4]), random.tensor('bool', [3])]],
  ['id', 2n ** 70n],
  ['size', pyTuple([480, pyFloat(640), Number.NaN])],
  ['notes', new Map([['tags', new Set(['cat', null])]])],
]);
