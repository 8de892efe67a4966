// Follows each guide in an empty folder, with the packed package and a wheel. A block that starts with a file's name in
// a comment is saved as that file, and a console block is run and must print what it shows.
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { delimiter, dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import sharp from 'sharp';
import { encodeSafetensors } from 'tensorwire/formats';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { USER_PATH } from '../support/install-package.ts';
import { consumerFolder } from '../support/installed.ts';
import { GUIDES, samplesOf } from '../support/manual.ts';
import { rangeServer } from '../support/range-server.ts';
import { ROOT, tool } from '../support/tools.ts';
import { serveWorker } from './workerd.ts';

let env;

beforeAll(() => {
  const cwd = consumerFolder('wheel');
  const offline = ['--no-index', '--no-build-isolation', '--no-cache-dir', '--disable-pip-version-check', '--no-deps'];
  const python = join(cwd, 'venv/bin/python');
  cpSync(join(ROOT, 'python'), join(cwd, 'python'), { recursive: true });
  execFileSync(tool('python', 'python'), ['-m', 'venv', '--system-site-packages', '--without-pip', 'venv'], { cwd });
  execFileSync(python, ['-m', 'pip', 'wheel', ...offline, '--wheel-dir', 'wheels', './python'], { cwd });
  execFileSync(python, ['-m', 'pip', 'install', ...offline, `wheels/${readdirSync(join(cwd, 'wheels'))[0]}`], { cwd });
  const PATH = [dirname(python), USER_PATH].join(delimiter);
  env = { ...process.env, PATH, npm_config_offline: 'true', npm_config_update_notifier: 'false' };
});

async function freePort() {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** Starts a command that ends in `&`, and gives the first line that it prints. */
async function startServer(command, cwd) {
  const child = spawn(`exec ${command.slice(0, -1)}`, { cwd, env, shell: true, stdio: ['ignore', 'pipe', 'ignore'] });
  onTestFinished(() => void child.kill());
  for await (const line of createInterface(child.stdout)) return `${line}\n`;
}

async function runConsole(text, cwd) {
  for (const [, command, shown] of text.matchAll(/^\$ (.*)\n((?:[^$].*\n|\n)*)/gm)) {
    if (command.endsWith('&')) expect(await startServer(command, cwd), command).toBe(shown);
    else {
      const { stdout, stderr } = spawnSync(command, { cwd, env, shell: true, encoding: 'utf8' });
      expect(stdout + stderr, command).toBe(shown);
    }
  }
}

/** What a guide's text says that the reader has already. */
const BEFORE = {
  async 'images-in-a-worker'(folder) {
    mkdirSync(join(folder, 'node_modules'));
    symlinkSync(join(ROOT, 'node_modules/sharp'), join(folder, 'node_modules/sharp'));
    await sharp({ create: { width: 500, height: 375, channels: 3, background: 'teal' } }).toFile(
      join(folder, 'photo.jpg'),
    );
  },
};

/** The steps that need a reader's own server. wrangler itself runs in the heavy suite. */
const AFTER = {
  async 'weights-at-the-edge'(folder) {
    const embedding = { shape: [500_000, 2], data: Float32Array.from({ length: 1e6 }, (_, place) => place) };
    const server = await rangeServer(new Map([['model.safetensors', encodeSafetensors({ embedding })]]));
    onTestFinished(server.close);
    const variables = JSON.stringify({ WEIGHTS: `${server.url}/model.safetensors` });
    const entry = `import worker from './worker.js';
export default { fetch: (request) => worker.fetch(request, ${variables}) };`;
    writeFileSync(join(folder, 'entry.js'), entry);
    const { url } = await serveWorker(join(folder, 'entry.js'));
    expect(await (await fetch(`${url}/?id=90412&id=7`)).text()).toBe('[[180824,180825],[14,15]]');
    expect((await fetch(`${url}/?id=500000`)).status).toBe(400);
    expect(server.requests.reduce((sum, { bytes }) => sum + bytes, 0)).toBeLessThan(100_000);
  },
};

test.each(GUIDES)('the guide $name works as written', async (guide) => {
  expect.hasAssertions();
  const folder = consumerFolder(guide.name);
  const port = await freePort();
  await BEFORE[guide.name]?.(folder);
  for (const { language, code: written } of samplesOf(guide)) {
    const code = written.replaceAll(/\b8000\b/g, port);
    if (language === 'console') await runConsole(code, folder);
    else if (language !== 'sh') writeFileSync(join(folder, /^(?:\/\/|#) (\S+)\n/.exec(code)[1]), code);
  }
  await AFTER[guide.name]?.(folder);
});
