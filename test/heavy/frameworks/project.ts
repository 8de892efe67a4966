// A user's project, with the packed package and a framework. The frameworks are too large to be dependencies of ours.
import { cpSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll } from 'vitest';
import installPackage, { npm } from '../../support/install-package.ts';
import { ROOT, tool } from '../../support/tools.ts';

/** Keeps each tool from calling its maker. Hiding wrangler's banner stops its check for updates. */
const OFFLINE = {
  NEXT_TELEMETRY_DISABLED: '1',
  WRANGLER_SEND_METRICS: 'false',
  WRANGLER_SEND_ERROR_REPORTS: 'false',
  WRANGLER_HIDE_BANNER: 'true',
  DO_NOT_TRACK: '1',
};

/** Packs the package once for the tests of a file. It gives a function that returns the tarball's path. */
export function useTarball() {
  let tarball = '';
  beforeAll(() =>
    installPackage({
      provide(_, paths) {
        tarball = paths.tarball;
      },
    }),
  );
  return () => tarball;
}

/**
 * Installs the tarball and `packages` for the tests of one group, beside the shared suite and a copy of `sources`.
 * Its `options` are for starting a program there, with Node 24 first on the path.
 */
export function useProject(tarball, packages, sources) {
  const project = {};
  beforeAll(() => {
    const folder = mkdtempSync(join(tmpdir(), 'tensorwire-framework-'));
    const PATH = `${join(folder, 'node_modules/.bin')}:${dirname(tool('runtimes', 'node'))}:${process.env.PATH}`;
    Object.assign(project, {
      folder,
      options: { cwd: folder, env: { ...OFFLINE, PATH, HOME: join(folder, '.home') } },
    });
    // With "type": "module", Next.js 16.5 cannot build any edge route by webpack.
    writeFileSync(join(folder, 'package.json'), '{ "private": true }');
    npm(['install', '--save-exact', tarball(), ...packages], folder);
    cpSync(join(ROOT, 'test/runtimes/suite'), join(folder, 'suite'), { recursive: true });
    cpSync(join(ROOT, sources), folder, { recursive: true });
  });
  afterAll(() => rmSync(project.folder, { recursive: true, force: true }));
  return project;
}
