import { spawnSync } from 'node:child_process';

/** Runs a command once loopback is known to be its only network interface, and returns what it printed. */
export function runIsolated(command, options) {
  const script = 'ip link set lo up && test "$(ip -o link show up | cut -d: -f2)" = " lo" && exec "$@" 2>&1';
  const isolate = ['--user', '--map-root-user', '--net', 'sh', '-c', script, 'sh'];
  const { status, error, stdout, stderr } = spawnSync('unshare', [...isolate, ...command], {
    ...options,
    encoding: 'utf8',
  });
  if (status !== 0) throw new Error(`failed in a network namespace: ${error ?? stdout + stderr}`);
  return stdout;
}
