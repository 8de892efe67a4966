import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

/** Runs a script in a Node process of its own, shows the JSON that it printed, and returns it. */
export async function reportOf(script, ...args) {
  const { stdout } = await promisify(execFile)(process.execPath, [fileURLToPath(script), ...args]);
  console.log(args.join(' '), stdout.trim());
  return JSON.parse(stdout);
}
