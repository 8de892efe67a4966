import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

/** A new folder that goes when the current test ends. */
export function tempFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'tensorwire-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}
