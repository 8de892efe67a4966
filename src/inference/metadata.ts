// What a server says of a model.
import { fail } from '../errors.js';
import { BodyJson } from './body-json.js';

export interface TensorMetadata {
  name: string;
  /** The protocol's name, such as FP32 or BYTES. */
  datatype: string;
  /** A free axis is -1. */
  shape: number[];
}

export interface ModelMetadata {
  name: string;
  versions: string[];
  platform: string;
  inputs: TensorMetadata[];
  outputs: TensorMetadata[];
}

const isString = (value: unknown): boolean => typeof value === 'string';
const isListOf = (value: unknown, isItem: (item: unknown) => boolean): boolean =>
  Array.isArray(value) && value.every(isItem);

function isTensorMetadata(value: unknown): boolean {
  const { name, datatype, shape } = Object(value) as Record<string, unknown>;
  return isString(name) && isString(datatype) && isListOf(shape, Number.isInteger);
}

/** Reads a model's metadata. A field that the server leaves out is empty, and those that it adds are kept. */
export function parseMetadata(body: Uint8Array): ModelMetadata {
  const json = new BodyJson(body);
  const given = json.record();
  json.end();
  const metadata = { ...given };
  const checks: [key: string, absent: string | [] | null, isSound: (value: unknown) => boolean][] = [
    ['name', null, isString],
    ['versions', [], (value) => isListOf(value, isString)],
    ['platform', '', isString],
    ['inputs', [], (value) => isListOf(value, isTensorMetadata)],
    ['outputs', [], (value) => isListOf(value, isTensorMetadata)],
  ];
  for (const [key, absent, isSound] of checks) {
    metadata[key] ??= absent;
    if (!isSound(metadata[key]))
      fail('BAD_DATA', `the answer is not a model's metadata: "${key}" is missing or malformed`);
  }
  return metadata as unknown as ModelMetadata;
}
