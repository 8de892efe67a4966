// Input past a limit is refused before it has filled a small heap.
import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';

const CORE = new URL('../../dist/index.js', import.meta.url).href;
const FORMATS = new URL('../../dist/formats.js', import.meta.url).href;
const NAMES = 2 ** 20 + 1;

test.each([
  [
    'decodeSafetensors of too many names',
    `const file = Buffer.alloc(8 + 64 * ${NAMES} + 2, ' ');
     file.writeBigUInt64LE(BigInt(file.length - 8));
     for (let i = 0; i < ${NAMES}; i++) {
       file.write((i ? ',"' : '{"') + i + '":{"dtype":"U8","shape":[0],"data_offsets":[0,0]}', 8 + 64 * i);
     }
     file.write('}', file.length - 1);
     formats.decodeSafetensors(file);`,
  ],
  [
    'encodeSafetensors of too many names',
    `const [batch, empty] = [new Map(), new Uint8Array(0)];
     for (let i = 0; i < ${NAMES}; i++) batch.set('t' + i, empty);
     formats.encodeSafetensors(batch);`,
  ],
  ['meta of 5 million numbers', 'encode({}, { meta: Array.from({ length: 5e6 }, (_, i) => i + 0.5) });'],
  ['encodePyarrow of 17 million values', 'formats.encodePyarrow(Array(17e6).fill(1));'],
  ['encodePyarrow of 17 lists of a million', 'formats.encodePyarrow(Array(17).fill(Array(1e6).fill(1)));'],
])('%s', (_, body) => {
  const script = `import { encode } from '${CORE}'; import * as formats from '${FORMATS}';
    try { ${body} } catch (error) { console.log(error.code); }`;
  const args = ['--max-old-space-size=256', '--input-type=module', '-e', script];
  expect(execFileSync(process.execPath, args, { encoding: 'utf8' }).trim()).toBe('LIMIT_EXCEEDED');
});
