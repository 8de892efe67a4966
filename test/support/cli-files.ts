import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createDataset } from 'tensorwire/dataset';
import { expect } from 'vitest';
import { cli } from './cli.js';
import { tempFolder } from './temp.js';

/** A temporary folder, with ways to put files in it. Each gives the file's path. */
export function workspace() {
  const folder = tempFolder();
  const path = (name) => join(folder, name);
  return {
    folder,
    path,
    /** `bytes` may be a list of parts. */
    put(name, bytes) {
      writeFileSync(path(name), Array.isArray(bytes) ? Buffer.concat(bytes) : bytes);
      return path(name);
    },
    /** A record that is a Buffer is stored raw. */
    async dataset(name, records, { keys = [], ...options } = {}) {
      const writer = await createDataset(path(name), options);
      for (const [index, record] of records.entries()) {
        await (Buffer.isBuffer(record) ? writer.addRaw(record, keys[index]) : writer.add(record, keys[index]));
      }
      await writer.finish();
      return path(name);
    },
  };
}

/** Runs a command that must succeed in silence, and gives its result. */
export async function succeed(args, options?) {
  const result = await cli(args, options);
  expect([result.stderr, result.status]).toEqual(['', 0]);
  return result;
}

/** Runs a command that must fail with one line like `message`, and print nothing else. */
export async function refuse(args, message, { status = 1, ...options } = {}) {
  const result = await cli(args, options);
  expect(result.stderr).toMatch(/^error: [^\n]+\n$/);
  expect(result.stderr).toMatch(message);
  expect([result.stdout, result.status]).toEqual(['', status]);
}

/** A copy with one bit flipped in the first place where `pattern` lies. */
export function damaged(bytes, pattern) {
  const copy = Buffer.from(bytes);
  const at = copy.indexOf(pattern);
  expect(at).toBeGreaterThanOrEqual(0);
  copy[at] ^= 1;
  return copy;
}
