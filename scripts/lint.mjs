// Biome on all code. It cannot parse AssemblyScript's decorators on functions, so it gets a copy of assembly/
// without them.
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';

const BIOME = resolve('node_modules/@biomejs/biome/bin/biome');
const passes = (cwd, path) =>
  spawnSync(process.execPath, [BIOME, 'check', '--error-on-warnings', path], { cwd, stdio: 'inherit' }).status === 0;

function assemblyPasses() {
  const copy = mkdtempSync(join(tmpdir(), 'tensorwire-lint-'));
  try {
    for (const file of readdirSync('assembly', { recursive: true }).filter((name) => name.endsWith('.ts'))) {
      const path = join('assembly', file);
      mkdirSync(dirname(join(copy, path)), { recursive: true });
      writeFileSync(
        join(copy, path),
        readFileSync(path, 'utf8')
          .replace(/^( *)(@\w+)$/gm, '$1// $2')
          .replace(/^( *)@\w+ /gm, '$1'),
      );
    }
    const { formatter, javascript, linter } = JSON.parse(readFileSync('biome.json', 'utf8'));
    // AssemblyScript has 64-bit literals, const enums, one kind of equality, no `import type`, and a global NaN.
    const rules = {
      ...linter.rules,
      correctness: { noPrecisionLoss: 'off' },
      suspicious: { ...linter.rules.suspicious, noConstEnum: 'off', noDoubleEquals: 'off' },
      style: { useImportType: 'off', useNumberNamespace: 'off' },
    };
    writeFileSync(join(copy, 'biome.json'), JSON.stringify({ formatter, javascript, linter: { rules } }));
    return passes(copy, 'assembly');
  } finally {
    rmSync(copy, { recursive: true });
  }
}

process.exitCode = [passes('.', '.'), assemblyPasses()].every(Boolean) ? 0 : 1;
