import { execFileSync, spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { gzipSync } from 'node:zlib';
import { build } from 'esbuild';
import { describe, expect, test } from 'vitest';
import { copyCheckout, createProject, npm } from '../support/install-package.ts';
import { consumerFolder, installed } from '../support/installed.ts';
import { tempFolder } from '../support/temp.ts';
import { ROOT } from '../support/tools.ts';

const WEB_ENTRIES = ['', '/arrow', '/formats', '/image', '/worker', '/inference', '/volume', '/files'].map(
  (path) => `tensorwire${path}`,
);

const shipped = (path) => readFileSync(join(installed().packageRoot, path));

function run(program, args, cwd) {
  const { status, stdout, stderr } = spawnSync(program, args, { cwd, encoding: 'utf8' });
  return { status, output: stdout + stderr };
}

function runScript(code, flags = [], cwd = consumerFolder('script')) {
  writeFileSync(join(cwd, 'main.mjs'), code);
  return run(process.execPath, [...flags, 'main.mjs'], cwd);
}

/** What a consumer's bundler makes of the code, and the files that it read. */
async function bundle(contents, conditions = []) {
  const { outputFiles, metafile } = await build({
    stdin: { contents, resolveDir: installed().project },
    absWorkingDir: installed().packageRoot,
    external: ['*.wasm'],
    conditions,
    bundle: true,
    format: 'esm',
    write: false,
    metafile: true,
  });
  return { code: outputFiles[0].text, files: Object.keys(metafile.inputs).filter((file) => file !== '<stdin>') };
}

test('the files of the core entry, WASM included, come to at most 50 kB gzipped', async () => {
  const { files } = await bundle("export * from 'tensorwire'");
  expect(files.toSorted()).toEqual(['dist/core.js', 'dist/errors.js', 'dist/index.js', 'dist/part-kernels.js']);
  const size = files.reduce((sum, file) => sum + gzipSync(shipped(file), { level: 9 }).length, 0);
  expect(size).toBeLessThanOrEqual(50_000);
});

test('an import that is not used leaves nothing in a bundle', async () => {
  const imports = WEB_ENTRIES.map((entry, i) => `import * as unused${i} from '${entry}';`).join('');
  expect((await bundle(imports)).code).toBe('');
});

test('a bundle pays only for what it imports', async () => {
  const codeOf = async (names) => (await bundle(`export { ${names} } from 'tensorwire'`)).code;
  expect(gzipSync(await codeOf('TensorwireError')).length).toBeLessThan(1000);
  // Each text is in an error message of one part of the core.
  const marks = { encode: 'changed its length', cast: 'real dtypes only', pad: 'widths must have' };
  const partsIn = (code) => Object.keys(marks).filter((part) => code.includes(marks[part]));
  expect(partsIn(await codeOf('decode'))).toEqual([]);
  expect(partsIn(await codeOf('encode'))).toEqual(['encode']);
  expect(partsIn(await codeOf('encode, cast, pad'))).toEqual(['encode', 'cast', 'pad']);
});

test('under the workerd condition all entries share one core, which holds no bytes to compile', async () => {
  const { code, files } = await bundle(WEB_ENTRIES.map((entry) => `export * from '${entry}';`).join(''), ['workerd']);
  expect(files.filter((file) => file.endsWith('/core.js'))).toEqual(['dist/workerd/core.js']);
  expect(code).not.toContain('new WebAssembly.Module');
});

test('no shipped script builds code from a string', () => {
  const scripts = readdirSync(join(installed().packageRoot, 'dist'), { recursive: true }).filter((file) =>
    file.endsWith('.js'),
  );
  expect(scripts).toContain(join('browser', 'tensorwire.js'));
  expect(scripts.filter((file) => /(?<![\w.$])(eval|Function)\(/.test(shipped(join('dist', file))))).toEqual([]);
});

test('the prebundled file exports what the web entries do, and comes with the licences of what it holds', () => {
  const { output } = runScript(`
    const namesOf = async (entry) => Object.keys(await import(entry));
    const parts = await Promise.all(${JSON.stringify(WEB_ENTRIES)}.map(namesOf));
    console.log(JSON.stringify([await namesOf('tensorwire/browser'), parts.flat().sort()]));`);
  const [prebundled, separate] = JSON.parse(output);
  expect(prebundled).toEqual(separate);
  expect(String(shipped('dist/browser/LICENSES.txt'))).toMatch(/==== apache-arrow [\s\S]*Apache License/);
});

test('an uncaught error is short and names the call, and the source map names the source', () => {
  const code = "import { decode } from 'tensorwire';\ndecode(new Uint8Array(64));";
  const { output } = runScript(code);
  expect(output).toMatch(/TensorwireError: [\s\S]*at decode \(.*core\.js[\s\S]*main\.mjs:2/);
  expect(output.length).toBeLessThan(3000);
  expect(runScript(code, ['--enable-source-maps']).output).toMatch(/at decode \(.*src.codec.codec\.ts:\d+/);
});

describe('the checkers of packages pass', () => {
  const bin = (name) => join(ROOT, 'node_modules', '.bin', name);

  test('publint', () => {
    expect(run(bin('publint'), ['run', installed().tarball, '--strict'])).toMatchObject({ status: 0 });
  });

  test('attw', () => {
    const files = ['kernels.wasm', 'kernels-shared.wasm', 'image.wasm'];
    const binaries = ['--exclude-entrypoints', ...files.flatMap((file) => [file, `${file}?module`])];
    const args = [installed().tarball, '--profile', 'esm-only', '--no-definitely-typed', ...binaries];
    expect(run(bin('attw'), args)).toMatchObject({ status: 0 });
  });
});

describe('the types', () => {
  const COMMON = `
    import { type Batch, cast, decodeStream, encode, encodeStream, tensor } from 'tensorwire';
    export * as arrow from 'tensorwire/arrow';
    export * as formats from 'tensorwire/formats';
    export * as volume from 'tensorwire/volume';
    import { openChannel } from 'tensorwire/worker';

    export async function use(): Promise<Float32Array | undefined> {
      using batch: Batch = encode({ x: cast(tensor(new Uint8Array(4), [2, 2]), 'float32') });
      // @ts-expect-error: not a dtype
      cast(batch.tensor('x'), 'float24');
      for await (const received of decodeStream(encodeStream([batch]))) {
        const x = received.tensor('x');
        if (x.dtype === 'float32') return x.data;
      }
    }`;
  const IN_NODE = `
    import { Worker } from 'node:worker_threads';
    export * as node from 'tensorwire/node';
    export * as dataset from 'tensorwire/dataset';
    openChannel(new Worker('./worker.js'));`;
  const ON_THE_WEB = `
    export * as prebundled from 'tensorwire/browser';
    openChannel(new Worker('./worker.js'));
    new Response(encode({ image: new ImageData(1, 1) }).bytes);`;
  const PROJECTS = {
    'a Node project': [IN_NODE, { module: 'nodenext', lib: ['es2020'], types: ['node'] }],
    'a page': [ON_THE_WEB, { module: 'preserve', lib: ['es2020', 'dom'], types: [] }],
    'a worker': [`${ON_THE_WEB}openChannel(self);`, { module: 'preserve', lib: ['esnext', 'webworker'], types: [] }],
  };

  // The first release in which typed arrays have a type parameter.
  function oldestCompiler() {
    const folder = tempFolder();
    createProject(folder);
    npm(['install', 'typescript@5.7'], folder);
    return folder;
  }

  test.each([
    ['5.7', oldestCompiler],
    ['as we use it', () => ROOT],
  ])('check in TypeScript %s, without skipLibCheck', (_, compilerFolder) => {
    const tsc = join(compilerFolder(), 'node_modules/typescript/bin/tsc');
    for (const [name, [code, options]] of Object.entries(PROJECTS)) {
      const folder = consumerFolder('types');
      const compilerOptions = { strict: true, noEmit: true, skipDefaultLibCheck: true, target: 'es2020', ...options };
      writeFileSync(join(folder, 'main.ts'), COMMON + code);
      writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify({ compilerOptions }));
      expect.soft(run(process.execPath, [tsc], folder), name).toEqual({ status: 0, output: '' });
    }
  });
});

test('the package installs from a git URL', () => {
  const repository = tempFolder();
  copyCheckout(repository);
  const identity = ['-c', 'user.name=test', '-c', 'user.email=test@example.invalid', '-c', 'commit.gpgsign=false'];
  for (const args of [['init'], ['add', '.'], ['commit', '--message=Add all']]) {
    execFileSync('git', [...identity, ...args], { cwd: repository, stdio: 'pipe' });
  }
  const project = tempFolder();
  createProject(project);
  npm(['install', `git+${pathToFileURL(repository)}`], project);
  const code = `
    import { decode, encode } from 'tensorwire';
    console.log(decode(encode({ x: Int8Array.of(1, 2) }).bytes).tensor('x').data.join());`;
  expect(runScript(code, [], project)).toEqual({ status: 0, output: '1,2\n' });
  const filesOf = (root) => readdirSync(join(root, 'dist'), { recursive: true }).sort();
  expect(filesOf(join(project, 'node_modules/tensorwire'))).toEqual(filesOf(installed().packageRoot));
});
