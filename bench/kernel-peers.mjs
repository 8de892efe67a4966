// What the kernels suite runs beside tensorwire: plain loops, and torch and numpy in a child process.
import { spawn } from 'node:child_process';
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

export function transposeLoop(source, out, rows, columns) {
  for (let top = 0; top < columns; top += 16) {
    for (let left = 0; left < rows; left += 16) {
      for (let y = top, bottom = Math.min(top + 16, columns); y < bottom; y++) {
        for (let x = left, right = Math.min(left + 16, rows); x < right; x++)
          out[y * rows + x] = source[x * columns + y];
      }
    }
  }
}

export function planesLoop(images, out, pixels) {
  for (let n = 0; n < images.length; n++) {
    const image = images[n];
    for (let i = 0, at = n * 3 * pixels; i < pixels; i++, at++) {
      out[at] = image[3 * i];
      out[at + pixels] = image[3 * i + 1];
      out[at + 2 * pixels] = image[3 * i + 2];
    }
  }
}

export function scaledPlanesLoop(images, out, pixels, scale) {
  for (let n = 0; n < images.length; n++) {
    const image = images[n];
    for (let i = 0, at = n * 3 * pixels; i < pixels; i++, at++) {
      out[at] = image[3 * i] * scale;
      out[at + pixels] = image[3 * i + 1] * scale;
      out[at + 2 * pixels] = image[3 * i + 2] * scale;
    }
  }
}

/** For finite values. */
export function bfloat16Loop(bits, out) {
  for (let i = 0; i < bits.length; i++) out[i] = (bits[i] + 0x7fff + ((bits[i] >> 16) & 1)) >> 16;
}

/** Any view, an element at a time. */
export function stridedLoop({ data, shape, strides, offset }, out) {
  let to = 0;
  const walk = (axis, from) => {
    const stride = strides[axis];
    if (axis === shape.length - 1) for (let i = shape[axis]; i > 0; i--, from += stride) out[to++] = data[from];
    else for (let i = shape[axis]; i > 0; i--, from += stride) walk(axis + 1, from);
  };
  walk(0, offset);
}

export const PYTHON = join(
  process.env.TENSORWIRE_TOOLS ?? join(homedir(), '.cache', 'tensorwire'),
  'python',
  'bin',
  'python',
);

/** Python times itself, so the pipe costs it nothing. Gives undefined where the tools are not installed. */
export function startPython(peer = 'kernel_peer.py') {
  if (!existsSync(PYTHON)) return undefined;
  const script = fileURLToPath(new URL(peer, import.meta.url));
  const child = spawn(PYTHON, ['-B', script], { stdio: ['pipe', 'pipe', 'inherit'] });
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const folder = mkdtempSync(join(tmpdir(), 'tensorwire-bench-'));
  const ask = async (request) => {
    child.stdin.write(`${JSON.stringify(request)}\n`);
    const { value, done } = await lines.next();
    if (done) throw new Error('Python ended before it answered');
    return value;
  };
  return {
    /** Sets up a job on a tensor, and gives the SHA-256 of its result. */
    prepare(library, { dtype, shape, data }, job) {
      const file = join(folder, 'source');
      writeFileSync(file, data);
      return ask({ library, job: { file, dtype, shape, to: dtype, ...job } });
    },
    time: async (library) => Number(await ask({ library })),
    close() {
      child.stdin.end();
      rmSync(folder, { recursive: true });
    },
  };
}
