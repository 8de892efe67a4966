import { Writable } from 'node:stream';
import { zipSync } from 'fflate';
import { encodeNpy, encodeSafetensors } from 'tensorwire/formats';
import { expect, onTestFinished, test, vi } from 'vitest';
import { progressLine, withProgress } from '../../src/cli/progress.js';
import { SourceDataset } from '../../src/dataset/records.js';
import { formatBytes, formatDuration, formatNumber } from '../../src/files/text.js';
import { cli, startCli } from '../support/cli.js';
import { refuse, succeed, workspace } from '../support/cli-files.js';

const npy = encodeNpy(new Uint8Array(3));
const ESCAPE = '\x1b';

test('the commands and their flags are frozen', async () => {
  const flagsOf = async (...command) => {
    const { stdout } = await succeed([...command, '--help']);
    expect(stdout).toMatch(/\nExamples:\n {2}tensorwire /);
    return stdout.match(/(?<=^ {2})(-\w, )?--[\w-]+/gm).join(' ');
  };
  expect(await flagsOf()).toBe('-V, --version -h, --help');
  expect(await flagsOf('inspect')).toBe('-i, --index -a, --all -s, --stats --json --encoding -h, --help');
  expect(await flagsOf('verify')).toBe('--encoding -h, --help');
  expect(await flagsOf('diff')).toBe('--atol --rtol --only --ignore-dtype --ignore-meta --json --encoding -h, --help');
  expect(await flagsOf('view')).toBe('-p, --port --encoding -h, --help');
  expect(await flagsOf('convert')).toBe(
    '-t, --to --only -i, --index --stack --cast --allow-overflow --drop-meta --drop-skipped --encoding --shard-bytes --values --compress -f, --force -h, --help',
  );
  expect((await succeed(['--version'])).stdout).toMatch(/^\d+\.\d+\.\d+\n$/);
});

test('with no command, it shows the help as bad usage', async () => {
  expect(await cli([])).toMatchObject({ status: 2, stdout: '', stderr: expect.stringMatching(/^Usage:/) });
});

test.each([
  [['inspekt', 'a'], /unknown command.*Did you mean inspect/],
  [['inspect'], /missing required argument/],
  [['inspect', 'a', 'b'], /too many arguments/],
  [['inspect', 'a', '--index', '1.5'], /--index takes a whole number of 0 or more; got "1.5"/],
  [['inspect', 'a', '--index', '1', '--all'], /cannot be used with/],
  [['inspect', '-'], /standard input is a terminal/],
  [['inspect', 's3://bucket/key'], /http or https/],
  [['diff', 'a', 'b', '--atol', '-1'], /--atol takes a number of 0 or more/],
  [['diff', 'a', 'b', '--rtol', '1e999'], /--rtol takes a number/],
  [['view', 'a', '--port', '65536'], /from 0 to 65535/],
  [['convert', 'a'], /and then the output/],
  [['convert', 'a', 'b.txt'], /format of "b.txt" with --to/],
  [['convert', 'a', '-'], /format of standard output/],
  [['convert', 'a', 'b', '--to', 'csv'], /Allowed choices/],
  [['convert', '-', '-', 'b.npz'], /only once/],
  [['convert', 'a', 'b.npz', '--values', 'pickle'], /--values applies/],
  [['convert', 'a', 'b.npy', '--compress'], /--compress applies/],
  [['convert', 'a', 'b.npy', '--allow-overflow'], /only with --cast/],
  [['convert', 'a', '-', '--to', 'volume'], /is a folder/],
  [['convert', 'a', 'https://example.com/b.npy'], /not a URL/],
])('%j is bad usage', (args, message) => refuse(args, message, { status: 2 }));

test('bytes do not go to a terminal', async () => {
  await refuse(['convert', 'a', '-', '--to', 'npy'], /is a terminal/, { status: 2, tty: true, env: { NO_COLOR: '1' } });
});

test.each([
  ['an empty file', '', /it is empty/],
  ['text', 'name,value\r\n', /not in a known tensor format; it starts with 6e 61/],
  ['a pointer', 'version https://git-lfs.github.com/spec/v1\n', /git lfs pull/],
  ['a zip of other things', zipSync({ 'a.txt': npy.subarray(1) }), /no npy file/],
  [
    'TorchScript',
    zipSync({ 'model/data.pkl': Uint8Array.of(0x80), 'model/constants.pkl': Uint8Array.of(0x80) }),
    /TorchScript/,
  ],
  ['gzip', Uint8Array.of(0x1f, 0x8b, 8, 0), /gunzip/],
])('%s is bad data', (_, bytes, message) => refuse(['inspect', workspace().put('a.npy', bytes)], message));

test('a missing file or a folder of something else is named', async () => {
  const { folder, path } = workspace();
  await refuse(['verify', path('gone')], /gone": no such file/);
  await refuse(['verify', folder], /no dataset, volume object or index of shards/);
});

test('TENSORWIRE_DEBUG gives the stack', async () => {
  const { stderr } = await cli(['verify', workspace().path('gone')], { env: { TENSORWIRE_DEBUG: '1' } });
  expect(stderr).toMatch(/\n +at /);
});

test('colour goes only to a terminal that wants it', async () => {
  const file = workspace().put('a', npy);
  const isColoured = async (options) => (await cli(['verify', file], options)).stdout.includes(ESCAPE);
  expect(await isColoured({ tty: true })).toBe(true);
  expect(await isColoured({ tty: true, env: { NO_COLOR: '' } })).toBe(true);
  expect(await isColoured({ tty: true, env: { NO_COLOR: '1' } })).toBe(false);
  expect(await isColoured({ tty: true, env: { TERM: 'dumb' } })).toBe(false);
  expect(await isColoured({})).toBe(false);
});

test('names and text from a file cannot steer the terminal', async () => {
  const nasty = `${ESCAPE}[2J\r\n\x9b\u202e`;
  const file = workspace().put('a', encodeSafetensors({ [nasty]: new Uint8Array(1) }, { meta: { [nasty]: nasty } }));
  const outputs = [
    (await succeed(['inspect', file])).stdout,
    (await succeed(['inspect', file, '--json'])).stdout,
    (await cli(['convert', file, '-', '--to', 'npy', '--only', `${nasty}?`])).stderr,
    (await cli([nasty])).stderr,
  ];
  for (const output of outputs) {
    expect(output).toContain('\\u001b[2J');
    expect(output.replaceAll('\n', '')).toMatch(/^[ -~]+$/);
  }
  expect(JSON.parse(outputs[1]).items[0].fields[0].name).toBe(nasty);
});

test('a closed pipe ends a command quietly, and any other failure to write does not', async () => {
  const failing = (code) => new Writable({ write: (_, __, done) => done(Object.assign(new Error(code), { code })) });
  const args = ['convert', workspace().put('a', npy), '-', '--to', 'npz'];
  await succeed(args, { stdout: failing('EPIPE') });
  await refuse(args, /ENOSPC/, { stdout: failing('ENOSPC') });
});

test.each([
  ['SIGINT', 130],
  ['SIGTERM', 143],
])('%s ends a command with %i', async (name, status) => {
  const { result, interrupt } = startCli(['verify', workspace().put('a', npy)]);
  interrupt(name);
  expect(await result).toMatchObject({ status, stdout: '', stderr: '' });
});

test('the bar gives the rate and the time left', () => {
  expect(progressLine({ done: 25e6, total: 100e6 }, 'bytes', 2)).toBe(
    `${'█'.repeat(5)}${'░'.repeat(15)} 25%  25.0 MB of 100 MB  12.5 MB/s  6s left`,
  );
  expect(progressLine({ done: 0, total: 5000 }, 'records', 1)).toMatch(/ 0% {2}0 of 5,000 records {2}0\/s$/);
  expect(progressLine({ done: 3000 }, 'records', 2)).toBe('3,000 records  1,500/s');
});

test('the bar is drawn on a terminal now and then, within its width, and cleared after a failure', async () => {
  const now = vi.spyOn(performance, 'now').mockReturnValue(0);
  const written = [];
  const stderr = { isTTY: true, columns: 11, write: (text) => written.push(text) };
  const work = withProgress({ stderr, env: {} }, 'bytes', async (onProgress) => {
    for (const time of [50, 150, 200]) {
      now.mockReturnValue(time);
      onProgress({ done: 1, total: 1 });
    }
    throw new Error('stopped');
  });
  await expect(work).rejects.toThrow('stopped');
  now.mockRestore();
  expect(written).toEqual([`\r${ESCAPE}[K${'█'.repeat(10)}`, `\r${ESCAPE}[K`]);
});

test('sizes, times and numbers are short', () => {
  expect([999, 1000, 999_600, 4.2e9].map(formatBytes)).toEqual(['999 B', '1.00 kB', '1.00 MB', '4.20 GB']);
  expect([0.2, 61, 3725].map(formatDuration)).toEqual(['1s', '1m01s', '1h02m']);
  expect([1234567, 1 / 3, 123456.5, 1e-7].map(formatNumber)).toEqual(['1234567', '0.33333', '1.2346e+5', '1e-7']);
});

test('a listing of every record, which waits for nothing, can be interrupted', async () => {
  const file = await workspace().dataset('a.lmdb', ['one', 'two']);
  const { result, interrupt } = startCli(['inspect', file, '--all']);
  const { getRaw } = SourceDataset.prototype;
  const spy = vi.spyOn(SourceDataset.prototype, 'getRaw').mockImplementation(function (key) {
    if (key === '0') interrupt();
    return getRaw.call(this, key);
  });
  onTestFinished(() => spy.mockRestore());
  expect(await result).toMatchObject({ status: 130, stdout: '' });
});

test('an output that is a URL is refused without showing it', async () => {
  const url = 'https://me:secret@127.0.0.1/out?token=secret';
  await refuse(['convert', 'in.npy', url], /^error: the output must be a path, not a URL\n$/, { status: 2 });
});
