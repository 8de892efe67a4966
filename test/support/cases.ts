// Files from other programs that are easy to misread. Each command gives the right result or refuses; none is wrong.
import { createHash } from 'node:crypto';
import { cpSync, existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { openTensors } from 'tensorwire/files';
import { expect } from 'vitest';
import { tempFolder } from './temp.js';
import { HAS_SHARED, shared } from './tools.js';

const FOLDER = shared('cases');
export const CASES = HAS_SHARED ? JSON.parse(readFileSync(join(FOLDER, 'expected.json'), 'utf8')) : [];

const sha256 = (data) =>
  createHash('sha256')
    .update(new Uint8Array(data.buffer, data.byteOffset, data.byteLength))
    .digest('hex');

/** What a file holds, in the terms of expected.json. */
async function contentsOf(path) {
  const found = { tensors: [], raw: {}, keys: [], skipped: [] };
  for await (const batch of (await openTensors(path)).batches()) {
    const { key, extras, skipped } = batch;
    if (key !== undefined) found.keys.push(key);
    if (extras.get('value') instanceof Uint8Array) found.raw[key] = sha256(extras.get('value'));
    found.skipped.push(...skipped.map(({ name }) => name));
    for (const [name, value] of await batch.load()) {
      for (const [place, { dtype, shape, data }] of [value].flat().entries()) {
        const parts = [key, name, value.length > 1 ? place : undefined].filter((part) => part !== undefined);
        found.tensors.push({ name: parts.join('.'), dtype, shape, sha256: sha256(data) });
      }
    }
  }
  return found;
}

function checkContents(found, { tensors = [], raw = {}, keys = [], unread = [] }) {
  const wanted = tensors.map((each) => ({ ...each, name: each.name.replaceAll('/', '.') }));
  const byName = (list) => Object.fromEntries(list.map((each) => [each.name, each]));
  expect([byName(found.tensors), found.raw, found.keys]).toEqual([byName(wanted), raw, keys]);
  expect(unread).toEqual(expect.arrayContaining(found.skipped));
}

/** Runs inspect, verify and convert on one case, by way of `cli`. */
export async function checkCase(cli, entry) {
  const folder = tempFolder();
  const top = entry.file.split('/')[0];
  cpSync(join(FOLDER, top), join(folder, top), { recursive: true });
  const path = join(folder, entry.file);
  const isDataset = path.endsWith('.lmdb');
  const output = isDataset ? path : join(dirname(path), 'out.pkl');
  const before = readFileSync(path);
  const [inspected, verified] = [await cli(['inspect', path, '--all', '--stats']), await cli(['verify', path])];
  const found = entry.refuse ? undefined : await contentsOf(path);
  const converted = await cli(['convert', path, output, '-f', '--drop-meta']);
  if (converted.status !== 0)
    expect([readFileSync(path).equals(before), isDataset || !existsSync(output)]).toEqual([true, true]);
  if (entry.refuse) {
    for (const { status, stdout, stderr } of [inspected, verified, converted]) {
      expect([status, stdout]).toEqual([1, '']);
      expect(stderr).toMatch(new RegExp(`^error: ".*": .*${entry.refuse}.*\n$`, 'i'));
    }
    return;
  }
  checkContents(found, entry);
  expect([inspected.status, verified.status]).toEqual([0, 0]);
  for (const name of found.skipped) expect(inspected.stdout).toMatch(new RegExp(`^${name} +- +not read: `, 'm'));
  expect(verified.stdout.includes('Not checked')).toBe(found.skipped.length > 0);
  if (found.skipped.length > 0) expect(converted.stderr).toMatch(/cannot be read.*--drop-skipped/);
  else if (entry.file.startsWith('named-database')) expect(converted.stderr).toMatch(/named database "labels"/);
  else checkContents(await contentsOf(output), entry);
}
