import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { LIMITS } from '../../src/limits.js';
import { ROOT } from '../support/tools.js';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const page = read('docs/limits.md');

test('the manual has every limit, with its value', () => {
  const rows = [...page.matchAll(/^\| `(\w+)` \| ([\d,]+) \|/gm)];
  expect(Object.fromEntries(rows.map(([, name, value]) => [name, Number(value.replaceAll(',', ''))]))).toEqual(LIMITS);
});

test('the manual has every error code', () => {
  const codesIn = (text, pattern) => Array.from(text.matchAll(pattern), ([, code]) => code);
  const codes = codesIn(read('src/errors.ts'), /^ {2}\| '([A-Z_]+)'/gm);
  expect(codes).toContain('BAD_DATA');
  expect(codesIn(page, /^\| `([A-Z_]+)` \|/gm)).toEqual(codes);
});
