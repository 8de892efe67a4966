import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { encode } from 'tensorwire';
import { writeArrow } from 'tensorwire/arrow';
import { expect, test } from 'vitest';
import { tempFolder } from '../support/temp.js';
import { ROOT, tool } from '../support/tools.js';

const OFFLINE = ['--no-index', '--no-build-isolation', '--no-cache-dir', '--disable-pip-version-check', '--quiet'];
const run = (cwd, program, ...args) => execFileSync(program, args, { cwd, encoding: 'utf8', stdio: 'pipe' }).trim();

/** Reads the stream and the file form that JavaScript wrote, and writes the same message. */
function roundTrip(cwd, python, then) {
  const batch = encode({ x: Int16Array.of(1, 2, 3) }, { meta: { step: 1e-7 } });
  writeFileSync(join(cwd, 'a.arrows'), batch.bytes);
  writeFileSync(join(cwd, 'a.arrow'), writeArrow(batch, { format: 'file' }));
  const code = `import sys, tensorwire as t
data = open('a.arrows', 'rb').read()
assert [t.encode(t.decode(source)) for source in (data, 'a.arrows', 'a.arrow')] == [data] * 3
${then}`;
  return run(cwd, python, '-B', '-c', code);
}

/** Each makes something for pip to install, from the copy of the package in `cwd`. */
const SOURCES = {
  'the folder': () => './python',
  'a wheel'(cwd, python) {
    run(cwd, python, '-m', 'pip', 'wheel', ...OFFLINE, '--no-deps', '--wheel-dir', 'wheels', './python');
    return join('wheels', readdirSync(join(cwd, 'wheels'))[0]);
  },
  'a git URL'(cwd) {
    run(cwd, 'git', 'init');
    run(cwd, 'git', 'add', 'python');
    run(cwd, 'git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', 'commit', '--message', 'Add');
    return `git+${pathToFileURL(cwd)}#subdirectory=python`;
  },
};

test.each(Object.keys(SOURCES))('pip installs %s on Python 3.10 with only numpy and setuptools', (name) => {
  const cwd = tempFolder();
  cpSync(join(ROOT, 'python'), join(cwd, 'python'), { recursive: true });
  run(cwd, tool('python-minimal', 'python'), '-m', 'venv', '--system-site-packages', '--without-pip', 'fresh');
  const python = join(cwd, 'fresh/bin/python');
  run(cwd, python, '-m', 'pip', 'install', ...OFFLINE, SOURCES[name](cwd, python));
  const missing = 'try: t.SCHEMA\nexcept ImportError as error: print(error)';
  expect(roundTrip(cwd, python, missing)).toBe('tensorwire needs pyarrow for Tables: pip install pyarrow');
  expect(existsSync(join(cwd, 'fresh/lib/python3.10/site-packages/tensorwire/py.typed'))).toBe(true);
});

test('the single file runs alone on Python 3.9, with numpy 1 and pyarrow 11', () => {
  const cwd = tempFolder();
  cpSync(join(ROOT, 'examples/python/tensorwire.py'), join(cwd, 'tensorwire.py'));
  const throughPyarrow = `import pyarrow as pa
with pa.ipc.new_stream('b.arrows', t.SCHEMA) as writer: writer.write_table(t.to_table(t.decode(data)))
print(sys.version_info[:2], t.encode(t.decode('b.arrows')) == data)`;
  expect(roundTrip(cwd, tool('python-legacy', 'python'), throughPyarrow)).toBe('(3, 9) True');
});
