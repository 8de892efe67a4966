import { Readable, Writable } from 'node:stream';
import { run } from '../../src/cli/run.js';

function collector(properties) {
  const chunks = [];
  const stream = new Writable({
    write(chunk, _, done) {
      chunks.push(Buffer.from(chunk));
      stream.emit('wrote');
      done();
    },
  });
  return Object.assign(stream, properties, { bytes: () => Buffer.concat(chunks) });
}

/** Starts the command line in this process. `stdin` is bytes, chunks or a stream; `tty` makes the outputs terminals. */
export function startCli(args, { stdin = undefined, tty = false, env = {}, ...replaced } = {}) {
  const interrupt = new AbortController();
  const [stdout, stderr] = [collector({ isTTY: tty }), collector({ isTTY: tty })];
  const input = stdin instanceof Readable ? stdin : Readable.from([stdin ?? []].flat());
  input.isTTY = stdin === undefined;
  const io = { stdin: input, stdout, stderr, env, signal: interrupt.signal, ...replaced };
  const result = run(args, io).then((status) => ({
    status,
    bytes: stdout.bytes(),
    stdout: stdout.bytes().toString(),
    stderr: stderr.bytes().toString(),
  }));
  return { result, stdout, interrupt: (name = 'SIGINT') => interrupt.abort(name) };
}

/** Runs the command line in this process, and gives `{ status, stdout, stderr, bytes }`. */
export const cli = (args, options) => startCli(args, options).result;
