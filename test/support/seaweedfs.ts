// A real S3 server for tests: SeaweedFS on loopback, with its telemetry off.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, openSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { AwsClient } from 'aws4fetch';
import { tool } from './tools.js';

const CREDENTIALS = { accessKeyId: 'test', secretAccessKey: 'testsecret' };
const BUCKET = 'tensors';
/** Each service also listens this far above its port. */
const GRPC_OFFSET = 10_000;
const START_MS = 90_000;

async function isFree(port) {
  const server = createServer().listen(port, '127.0.0.1');
  const listening = await once(server, 'listening').then(Boolean, () => false);
  await new Promise((resolve) => server.close(resolve));
  return listening;
}

/** Both ports of each pair lie below those that the system hands out by itself. */
async function freePorts(count) {
  const ports = [];
  for (let port = 12_000 + (process.pid % 1000) * 8; ports.length < count; port++) {
    if ((await isFree(port)) && (await isFree(port + GRPC_OFFSET))) ports.push(port);
  }
  return ports;
}

/** Resolves once a bucket takes writes. `options` are for `s3Volume`; `request(path, init)` is a signed fetch. */
export async function startSeaweed() {
  const weed = tool('seaweedfs', 'weed');
  const folder = mkdtempSync(join(tmpdir(), 'tensorwire-s3-'));
  const credentials = [{ accessKey: CREDENTIALS.accessKeyId, secretKey: CREDENTIALS.secretAccessKey }];
  const identities = [{ name: 'test', credentials, actions: ['Admin', 'Read', 'Write', 'List'] }];
  writeFileSync(join(folder, 's3.json'), JSON.stringify({ identities }));
  const ports = await freePorts(4);
  const [master, volume, filer, s3] = ports;
  const flags = [
    ...['-dir=.', '-ip=127.0.0.1', '-ip.bind=127.0.0.1', '-master.telemetry=false'],
    ...[`-master.port=${master}`, `-volume.port=${volume}`, `-filer.port=${filer}`, `-s3.port=${s3}`],
    ...['-s3', '-s3.port.iceberg=0', '-s3.config=s3.json'],
    ...['-master.volumeSizeLimitMB=64', '-volume.max=32', '-volume.preStopSeconds=0'],
  ];
  const log = openSync(join(folder, 'log'), 'w');
  const child = spawn(weed, [`-logdir=${folder}`, 'server', ...flags], { cwd: folder, stdio: ['ignore', log, log] });
  const exited = once(child, 'exit');
  const kill = () => child.kill('SIGKILL');
  process.once('exit', kill);
  const stop = async () => {
    kill();
    await exited;
    rmSync(folder, { recursive: true, force: true });
    // It also makes a socket file for each port, always in /tmp.
    const own = new RegExp(`^seaweedfs-.*-(${ports.flatMap((port) => [port, port + GRPC_OFFSET]).join('|')})\\.sock$`);
    for (const name of readdirSync('/tmp')) if (own.test(name)) rmSync(join('/tmp', name), { force: true });
  };

  const endpoint = `http://127.0.0.1:${s3}`;
  const client = new AwsClient({ ...CREDENTIALS, service: 's3', region: 'us-east-1', retries: 0 });
  const request = (path, init = {}) => client.fetch(`${endpoint}/${BUCKET}${path}`, init);
  const takesWrites = async () => {
    await request('', { method: 'PUT' });
    return (await request('/ready', { method: 'PUT', body: 'x' })).ok;
  };
  for (const end = Date.now() + START_MS; !(await takesWrites().catch(() => false)); await sleep(250)) {
    if (child.exitCode === null && Date.now() < end) continue;
    const tail = readFileSync(join(folder, 'log'), 'utf8').slice(-2000);
    await stop();
    throw new Error(`THIS SUITE CANNOT RUN: SeaweedFS did not start.\n${tail}`);
  }
  return { options: { endpoint, bucket: BUCKET, ...CREDENTIALS }, request, stop };
}
