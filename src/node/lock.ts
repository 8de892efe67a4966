// Keeps a file to one appender. Node has no lock that the system frees at a kill, so each writer leaves a claim in a
// folder beside the file, and goes on only if it then finds no live claim of another. docs/format.md specifies it,
// and the Python package does the same.
import { createHash, randomBytes } from 'node:crypto';
import { readFileSync, readlinkSync } from 'node:fs';
import { mkdir, open, readdir, rm, rmdir, stat, writeFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fail, quote } from '../errors.js';
import { systemCode } from './io-error.js';

/** A writer that cannot be looked up, as on another machine, is taken for dead once its claim is this old. */
const STALE_MS = 60_000;
const RENEW_MS = 5000;
/** Of writers that claim at the same moment, the first by name waits this long for the others to withdraw. */
const WAIT_MS = 10;
const WAIT_COUNT = 30;
/** The machine, the thread or process, when that started, and a random part. */
const CLAIM = /^([0-9a-f]{16})-([1-9]\d{0,8})-(\d+)-[0-9a-f]+$/;

/** Whether a process of this machine runs. */
export function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return systemCode(error) !== 'ESRCH';
  }
}

/** Names the set of processes whose ids mean the same here. On Linux a restart or a container makes another. */
function machineName(): string {
  let name = hostname();
  try {
    name += ` ${readFileSync('/proc/sys/kernel/random/boot_id', 'ascii').trim()} ${readlinkSync('/proc/self/ns/pid')}`;
  } catch {}
  return createHash('sha256').update(name).digest('hex').slice(0, 16);
}

/** What Linux says of a thread. Its start tells it from a later one that got the same id. */
function describeThread(id: string): { id: string; started: string; hasEnded: boolean } | undefined {
  try {
    const line = readFileSync(`/proc/${id}/stat`, 'latin1');
    const fields = line.slice(line.lastIndexOf(')') + 2).split(' ');
    return { id: line.slice(0, line.indexOf(' ')), started: fields[19], hasEnded: 'ZX'.includes(fields[0]) };
  } catch {
    return undefined;
  }
}

/** The file is opened, since a network disk may otherwise answer from its cache. */
async function renewedAt(claim: string): Promise<number> {
  const file = await open(claim, 'r');
  return (await file.stat().finally(() => file.close())).mtimeMs;
}

async function isLive(claim: string, now: number): Promise<boolean> {
  const [machine, id, started] = basename(claim).split('-');
  if (machine === machineName()) {
    const thread = started === '0' ? undefined : describeThread(id);
    if (thread) return thread.started === started && !thread.hasEnded;
    if (!isRunning(Number(id))) return false;
  }
  return renewedAt(claim).then(
    (time) => now - time < STALE_MS,
    (error) => systemCode(error) !== 'ENOENT',
  );
}

/** The names of the live claims, in order. The others are removed, which is safe because no name is used twice. */
async function liveClaims(folder: string, names: string[], now: number): Promise<string[]> {
  const live: string[] = [];
  for (const name of names.filter((each) => CLAIM.test(each)).sort()) {
    if (await isLive(join(folder, name), now)) live.push(name);
    else await rm(join(folder, name)).catch(() => {});
  }
  return live;
}

const lockFolderOf = (path: string): string => join(dirname(path), `.${basename(path)}.lock`);

function refuseWriter(path: string, claim: string): never {
  const [machine, id] = claim.split('-');
  const who =
    machine === machineName()
      ? `process or thread ${id}; wait for it to finish`
      : 'a writer on another machine or in another container; if that was killed, try again in a minute';
  return fail('ALREADY_EXISTS', `${quote(path)} is being appended to by ${who}`);
}

/** Fails if a writer is appending to the file, whose batches would be lost if the file were replaced. */
export async function refuseLocked(path: string): Promise<void> {
  const folder = lockFolderOf(path);
  const names = await readdir(folder).catch(() => []);
  if (names.length === 0) return;
  const [holder] = await liveClaims(folder, names, Date.now());
  if (holder) refuseWriter(path, holder);
  await rmdir(folder).catch(() => {});
}

async function addClaim(folder: string, name: string): Promise<void> {
  for (let tries = 0; ; tries++) {
    await mkdir(folder).catch((error) => systemCode(error) === 'EEXIST' || Promise.reject(error));
    try {
      return await writeFile(join(folder, name), '.', { flag: 'wx' });
    } catch (error) {
      // A writer that was leaving may have removed the folder meanwhile.
      if (systemCode(error) !== 'ENOENT' || tries === WAIT_COUNT) throw error;
    }
  }
}

/**
 * Runs `work` as the only appender to the file at a path without links. `confirm` renews the claim, and fails if
 * another writer took this one for dead.
 */
export async function withLock(path: string, work: (confirm: () => Promise<void>) => Promise<void>): Promise<void> {
  const folder = lockFolderOf(path);
  // A thread, because a Worker can be ended while its process lives on.
  const { id, started } = describeThread('thread-self') ?? { id: process.pid, started: 0 };
  const name = `${machineName()}-${id}-${started}-${randomBytes(8).toString('hex')}`;
  const claim = join(folder, name);
  const confirm = (): Promise<void> =>
    writeFile(claim, '.', { flag: 'r+' }).catch((error) => {
      if (systemCode(error) !== 'ENOENT') throw error;
      fail('CHANGED', `the lock on ${quote(path)} was removed, so another writer may have the file; append again`);
    });
  const renewal = setInterval(() => confirm().catch(() => {}), RENEW_MS).unref();
  try {
    await addClaim(folder, name);
    // By the disk's clock, which all its machines share.
    const now = (await stat(claim)).mtimeMs;
    for (let waits = 0; ; waits++) {
      const others = (await readdir(folder)).filter((each) => each !== name);
      const [rival] = await liveClaims(folder, others, now);
      if (!rival) break;
      if (rival < name || waits === WAIT_COUNT) refuseWriter(path, rival);
      await sleep(WAIT_MS);
    }
    await work(confirm);
  } finally {
    clearInterval(renewal);
    await rm(claim).catch(() => {});
    await rmdir(folder).catch(() => {});
  }
}
