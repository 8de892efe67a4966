// Gets a bare clone ready, and rebuilds only when a source is newer than the last build.
import { execSync } from 'node:child_process';
import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const newestIn = (folder) =>
  Math.max(...readdirSync(folder, { recursive: true }).map((file) => changedAt(join(folder, file))));

if (!existsSync('node_modules/assemblyscript')) {
  // npm runs the `prepare` script, which builds.
  execSync('npm ci --include=dev --no-audit --no-fund', { stdio: 'inherit' });
}
if (Math.max(...['assembly', 'src', 'scripts'].map(newestIn)) > changedAt('dist/types/index.d.ts')) {
  await import('./build.mjs');
}
