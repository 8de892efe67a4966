import { readFileSync } from 'node:fs';
import { afterEach, expect, test, vi } from 'vitest';
import { refusal } from '../support/errors.js';

const compiled = (file) => new WebAssembly.Module(readFileSync(new URL(`../../build/${file}`, import.meta.url)));
const input = { x: Float32Array.of(1) };

async function freshImport() {
  vi.resetModules();
  return import('tensorwire');
}

function refuse(name, error) {
  vi.spyOn(WebAssembly, name).mockImplementation(function refused() {
    throw error;
  });
}

afterEach(() => vi.restoreAllMocks());

test('where compiling is refused, a precompiled module gives the same bytes', async () => {
  const expected = (await freshImport()).encode(input).copyBytes();
  const modules = [compiled('kernels.wasm'), compiled('kernels-shared.wasm')];
  const { createCodec, encode, useModule } = await freshImport();
  refuse('Module', new WebAssembly.CompileError('code generation is off'));
  expect(() => encode(input)).toThrow(refusal('WASM_UNAVAILABLE', /useModule/));
  for (const module of modules) useModule(module);
  expect(encode(input).copyBytes()).toEqual(expected);
  expect(createCodec({ shared: true }).encode(input).copyBytes()).toEqual(expected);
});

test('another module is refused', async () => {
  const { useModule } = await freshImport();
  const empty = new WebAssembly.Module(Uint8Array.of(0, 0x61, 0x73, 0x6d, 1, 0, 0, 0));
  for (const module of [empty, 'kernels.wasm']) expect(() => useModule(module)).toThrow(refusal('INVALID_ARGUMENT'));
});

test('a runtime with no memory at all says so', async () => {
  const { encode } = await freshImport();
  refuse('Memory', new RangeError('out of memories'));
  expect(() => encode(input)).toThrow(refusal('WASM_UNAVAILABLE', /no WASM memory/));
});
