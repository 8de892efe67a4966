import { spawn } from 'node:child_process';
import { onTestFinished } from 'vitest';

/**
 * Starts a program that runs until the current test ends, when it and all its children are killed.
 * `failed` rejects, with what it printed, if it ends before that.
 */
export function startGroup([program, ...args], options) {
  const child = spawn(program, args, { ...options, detached: true, stdio: ['ignore', 'pipe', 'pipe'] });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) {
    stream.on('data', (text) => {
      output += text;
    });
  }
  const ended = new Promise((resolve) => child.on('exit', resolve).on('error', resolve));
  const failed = ended.then((why) => Promise.reject(new Error(`${program} ended early (${why}): ${output}`)));
  failed.catch(() => {});
  onTestFinished(async () => {
    try {
      if (child.pid) process.kill(-child.pid, 'SIGKILL');
    } catch (error) {
      if (error.code !== 'ESRCH') throw error;
    }
    await ended;
  });
  return { failed, output: () => output };
}
