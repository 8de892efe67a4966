import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { expect, test } from 'vitest';
import { cli } from '../support/cli.js';
import { PAGES, SAMPLES, samplesOf } from '../support/manual.js';
import { ROOT } from '../support/tools.js';

const inLanguage = (...languages) => SAMPLES.filter(({ language }) => languages.includes(language));

test('every sample is in a language that a test checks, or is data', () => {
  // test/interop/manual.test.ts has the Python.
  const known = ['ts', 'js', 'html', 'sh', 'console', 'python', 'json', 'text'];
  expect(SAMPLES.filter(({ language }) => !known.includes(language))).toEqual([]);
  for (const { code } of inLanguage('json')) JSON.parse(code);
});

test('the TypeScript and JavaScript samples type-check against the built package', () => {
  // Inside the package, so that its name resolves through its own exports.
  const folder = join(ROOT, 'build', 'samples');
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  const samples = inLanguage('ts', 'js', 'html');
  for (const { name, language, code } of samples) {
    const script = language === 'html' ? /<script.*>([\s\S]*)<\/script>/.exec(code)[1] : code;
    writeFileSync(join(folder, `${name}.ts`), script.replace("'./tensorwire.js'", "'tensorwire/browser'"));
  }
  writeFileSync(join(folder, 'untyped.d.ts'), "declare module 'ndarray';\ndeclare module '*.wasm';\n");
  const compilerOptions = {
    noEmit: true,
    noUnusedLocals: false,
    moduleDetection: 'force',
    rootDir: '.',
    declaration: false,
    declarationDir: null,
  };
  const config = { extends: '../../tsconfig.json', compilerOptions, include: ['*.ts'] };
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify(config));
  const tsc = join(ROOT, 'node_modules/typescript/bin/tsc');
  const { status, stdout } = spawnSync(process.execPath, [tsc, '-p', folder], { encoding: 'utf8' });
  expect([stdout, status, samples.length > 10]).toEqual(['', 0, true]);
});

test('the shell samples name only commands, flags and scripts that exist', async () => {
  const { scripts } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  const text = PAGES.flatMap(samplesOf)
    .filter(({ language }) => language === 'sh' || language === 'console')
    .map(({ code }) => code.replaceAll('\\\n', ''))
    .join('');
  for (const [, script] of text.matchAll(/npm run ([\w:]+)/g)) expect(scripts).toHaveProperty([script]);
  for (const [path] of text.matchAll(/\bexamples\/[\w./-]+/g)) expect(existsSync(join(ROOT, path)), path).toBe(true);
  const calls = [...text.matchAll(/\btensorwire (\w+)([^|#\n]*)/g)];
  expect(calls.length).toBeGreaterThan(5);
  for (const [call, command, rest] of calls) {
    const { stdout } = await cli([command, '--help']);
    expect(stdout, call).toContain(`tensorwire ${command}`);
    for (const [, flag] of rest.matchAll(/ (--?[a-z][\w-]*)/g))
      expect(stdout, call).toMatch(new RegExp(` ${flag}[ ,]`));
  }
});

test('every link within the manual leads to a file and a heading', () => {
  const anchor = (heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-');
  const anchors = (text) => Array.from(text.matchAll(/^#+ (.*)/gm), ([, heading]) => anchor(heading));
  const broken = PAGES.flatMap(({ path, text }) =>
    Array.from(text.matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)).flatMap(([link, file, fragment]) => {
      const target = join(ROOT, file ? posix.join(posix.dirname(path), file) : path);
      const found = existsSync(target) && (!fragment || anchors(readFileSync(target, 'utf8')).includes(fragment));
      return found ? [] : `${path}: ${link}`;
    }),
  );
  expect(broken).toEqual([]);
});
