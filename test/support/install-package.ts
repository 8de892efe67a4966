// The global setup of the runtimes suite: packs a copy of the checkout, and installs the tarball outside it.
// To reuse one installation over many runs, name a folder in TENSORWIRE_INSTALLED; it is filled if it is missing.
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { ROOT } from './root.ts';

// as-pect brings npm 6 into node_modules/.bin, which npm's scripts put first on PATH.
export const USER_PATH = process.env.PATH.split(delimiter)
  .filter((folder) => !folder.startsWith(join(ROOT, 'node_modules')))
  .join(delimiter);

const run = (program, args, cwd) =>
  execFileSync(program, args, { cwd, encoding: 'utf8', stdio: 'pipe', env: { ...process.env, PATH: USER_PATH } });

export const npm = (args, cwd) =>
  run('npm', [...args, '--prefer-offline', '--no-audit', '--no-fund', '--no-update-notifier'], cwd);

/** Copies what a clone would have, with the changes that are not yet committed. */
export function copyCheckout(target) {
  const files = run('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], ROOT).split('\0');
  for (const file of files) if (file && existsSync(join(ROOT, file))) cpSync(join(ROOT, file), join(target, file));
}

export function createProject(folder) {
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, 'package.json'), '{ "name": "consumer", "private": true, "type": "module" }\n');
}

function install(folder, { project, tarball }) {
  const source = join(folder, 'source');
  rmSync(source, { recursive: true, force: true });
  copyCheckout(source);
  symlinkSync(join(ROOT, 'node_modules'), join(source, 'node_modules'), 'junction');
  const packed = npm(['pack', '--loglevel=error'], source).trim().split('\n').at(-1);
  renameSync(join(source, packed), tarball);
  rmSync(source, { recursive: true });
  createProject(project);
  npm(['install', tarball], project);
}

export default function setup({ provide }) {
  const kept = process.env.TENSORWIRE_INSTALLED;
  const folder = kept ? resolve(kept) : mkdtempSync(join(tmpdir(), 'tensorwire-installed-'));
  const project = join(folder, 'project');
  const paths = {
    project,
    tarball: join(folder, 'tensorwire.tgz'),
    packageRoot: join(project, 'node_modules', 'tensorwire'),
    bin: join(project, 'node_modules', '.bin', 'tensorwire'),
  };
  const remove = () => kept || rmSync(folder, { recursive: true, force: true });
  try {
    if (!existsSync(paths.packageRoot)) install(folder, paths);
  } catch (error) {
    remove();
    throw error;
  }
  provide('installed', paths);
  return () => void remove();
}
