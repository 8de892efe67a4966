// The caps on decoded values at their real size, in a process with half the heap that Node takes on a large machine.
import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { readRayRow, writeRayRow } from '../../src/formats/ray-table.js';
import { LIMITS } from '../../src/limits.js';
import { COSTLY_INPUTS } from '../support/costly-inputs.js';
import { refusal } from '../support/errors.js';
import { tempFolder } from '../support/temp.js';

const READ = `
  const [url, reader, path] = process.argv.slice(1);
  const read = (await import(url))[reader];
  const bytes = (await import('node:fs')).readFileSync(path);
  const start = performance.now();
  let outcome = 'accepted';
  try { read(bytes); } catch (error) { outcome = error.message; }
  const [ms, heapMB] = [performance.now() - start, process.memoryUsage().heapUsed / 2 ** 20].map(Math.round);
  console.log(JSON.stringify({ outcome, bytes: bytes.length, ms, heapMB }));
`;

test.each(COSTLY_INPUTS)('$name', async ({ name, limit, entry, reader, most, make }) => {
  const path = join(tempFolder(), 'input');
  async function outcomeOf(count) {
    writeFileSync(path, make(count));
    const url = new URL(`../../dist/${entry}.js`, import.meta.url).href;
    const args = ['--max-old-space-size=2048', '--input-type=module', '-e', READ, url, reader, path];
    const { stdout } = await promisify(execFile)(process.execPath, args);
    console.log(name, count, stdout.trim());
    return JSON.parse(stdout).outcome;
  }
  expect(await outcomeOf(most())).toBe('accepted');
  expect(await outcomeOf(most() + 1)).toMatch(`the ${limit} limit`);
});

test('tensors in a Ray row', () => {
  const items = Array(LIMITS.tensors).fill(Int8Array.of(1));
  const { metadata, buffer } = writeRayRow({ items });
  expect(readRayRow(metadata, buffer).list('items').length).toBe(LIMITS.tensors);
  expect(() => writeRayRow({ items, more: items[0] })).toThrow(refusal('LIMIT_EXCEEDED', /tensors limit/));
});
