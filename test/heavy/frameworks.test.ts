// The packed package under Next.js, wrangler and Jest, with no set-up but what the manual gives.
import { execFile } from 'node:child_process';
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Miniflare } from 'miniflare';
import { decode } from 'tensorwire';
import { describe, expect, onTestFinished, test } from 'vitest';
import { useSuite } from '../runtimes/harness.ts';
import { CHANNEL_CASES, WORKER_CASES } from '../runtimes/suite/channel-cases.js';
import { launchChromium } from '../support/chromium.ts';
import { runIsolated } from '../support/isolated.ts';
import { SAMPLES } from '../support/manual.ts';
import { startGroup } from '../support/process-group.ts';
import { tempFolder } from '../support/temp.ts';
import { useProject, useTarball } from './frameworks/project.ts';

const { origins, expected } = useSuite();
const tarball = useTarball();
const NEED_WORKERS = Object.keys(WORKER_CASES);
const NEED_PORTS = Object.keys(CHANNEL_CASES);
const casesLike = (pattern) => Object.keys(expected()).filter((name) => pattern.test(name));

describe('Next.js', () => {
  const project = useProject(
    tarball,
    ['next@16.5.3', 'react@19.3.1', 'react-dom@19.3.1'],
    'test/heavy/frameworks/next',
  );

  async function start() {
    const server = startGroup(['next', 'start', '--hostname', '127.0.0.1', '--port', '0'], project.options);
    const url = () => /http:\/\/127\.0\.0\.1:\d+/.exec(server.output())?.[0];
    await Promise.race([server.failed, expect.poll(url, { timeout: 60_000 }).toBeDefined()]);
    return url();
  }

  test.each(['turbopack', 'webpack'])('a page, Node routes and edge routes work, built by %s', async (bundler) => {
    rmSync(join(project.folder, '.next'), { recursive: true, force: true });
    const printed = runIsolated(['next', 'build', `--${bundler}`], project.options);
    // The suite's own use of MessageChannel and CompressionStream gets a warning.
    expect(printed).not.toContain('node_modules/tensorwire');
    const url = await start();
    const post = (path, body) => fetch(`${url}/${path}`, { method: 'POST', body });

    for (const [path, runtime, lacks] of [
      ['node', 'nodejs', NEED_WORKERS],
      ['edge', 'edge', [...NEED_PORTS, ...casesLike(/inflates/)]],
    ]) {
      const response = await post(path, JSON.stringify({ origins, lacks, sharesMemory: true }));
      expect.soft(await response.json()).toEqual({ results: expected(lacks), runtime });
    }
    for (const response of [await post('files', tempFolder()), await fetch(`${url}/module`)]) {
      expect(decode(await response.arrayBuffer()).tensor('x').data).toEqual(Int8Array.of(1, 2));
    }

    // `next start` lets an edge route compile bytes, and Vercel does not. So the build must list the modules.
    const manifest = JSON.parse(readFileSync(join(project.folder, '.next/server/middleware-manifest.json'), 'utf8'));
    expect(manifest.functions['/edge/route'].wasm).toHaveLength(3);

    const browser = await launchChromium();
    onTestFinished(() => browser.close());
    const page = await browser.newPage();
    await page.goto(url);
    expect(await page.getByText('got').textContent()).toBe('got 20');
  });
});

describe('wrangler', () => {
  const project = useProject(tarball, ['wrangler@4.173.1'], 'test/runtimes');

  test('its bundle passes the shared suite with the same bytes', async () => {
    const compatibilityDate = '2026-04-01';
    const flags = ['--dry-run', '--outdir=out', '--name=suite', `--compatibility-date=${compatibilityDate}`];
    expect(runIsolated(['wrangler', 'deploy', 'hosts/edge.js', ...flags], project.options)).not.toMatch(/warning/i);
    const out = join(project.folder, 'out');
    const binaries = readdirSync(out).filter((name) => name.endsWith('.wasm'));
    const miniflare = new Miniflare({
      // Without this, it fetches a sample of request properties from Cloudflare.
      cf: false,
      host: '127.0.0.1',
      compatibilityDate,
      modulesRoot: out,
      modules: [
        { type: 'ESModule', path: join(out, 'edge.js') },
        ...binaries.map((name) => ({ type: 'CompiledWasm', path: join(out, name) })),
      ],
    });
    onTestFinished(() => miniflare.dispose());
    const host = JSON.stringify({ origins, lacks: NEED_WORKERS });
    const response = await fetch(new URL(`/suite?${new URLSearchParams({ host })}`, await miniflare.ready));
    expect(await response.json()).toEqual({ results: expected(NEED_WORKERS), refuses: ['strings', 'bytes'] });
  });
});

describe('Jest', () => {
  const packages = ['jest@30.5.2', 'jest-environment-jsdom@30.5.2', '@babel/preset-env@7.29.20'];
  const project = useProject(tarball, packages, 'test/heavy/frameworks/jest');
  const fromManual = (word) =>
    SAMPLES.find(({ name, code }) => name.startsWith('runtimes') && code.includes(word)).code;

  /** What needs the `fetch`, web streams or MessageChannel that jsdom lacks. */
  const NOT_IN_JSDOM = /Response|Request|stream|shared codec|Python wrote|HTTP|S3|URL|openTensors|inference/;

  test.each([
    ['node', 'as ES modules'],
    ['node', 'through Babel'],
    ['jsdom', 'as ES modules'],
    ['jsdom', 'through Babel'],
  ])('in the %s environment, %s', async (testEnvironment, way) => {
    const write = (name, text) => writeFileSync(join(project.folder, name), text);
    const [inJsdom, usesBabel] = [testEnvironment === 'jsdom', way === 'through Babel'];
    const presets = usesBabel ? [['@babel/preset-env', { targets: { node: 'current' } }]] : [];
    const config = {
      testEnvironment,
      ...(usesBabel && JSON.parse(fromManual('transformIgnorePatterns'))),
      ...(inJsdom && { setupFiles: ['./setup.js'] }),
    };
    write('package.json', JSON.stringify({ type: usesBabel ? 'commonjs' : 'module', jest: config }));
    write('babel.config.json', JSON.stringify({ presets }));
    write('setup.js', fromManual('TextDecoder'));

    const lacks = inJsdom ? [...NEED_PORTS, ...casesLike(NOT_IN_JSDOM)] : NEED_WORKERS;
    const env = {
      ...project.options.env,
      NODE_OPTIONS: usesBabel ? '' : '--experimental-vm-modules',
      SUITE_HOST: JSON.stringify({ origins, lacks, sharesMemory: true }),
    };
    const args = ['node_modules/jest/bin/jest.js', '--runInBand', '--no-watchman', '--cacheDirectory=.cache'];
    await promisify(execFile)(process.execPath, args, { cwd: project.folder, env });
    expect(JSON.parse(readFileSync(join(project.folder, 'results.json'), 'utf8'))).toEqual(expected(lacks));
  });
});
