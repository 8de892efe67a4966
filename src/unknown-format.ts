// Says what bytes look like when they are not what a reader expected, and what to do with them.
// biome-ignore-all lint/suspicious/noControlCharactersInRegex: the patterns match bytes
import { fail, TensorwireError } from './errors.js';

const HEAD_BYTES = 1024;
const READ_ANY = 'openTensors() of tensorwire/files reads it';
const RESAVE = 'load it in Python and save it again with';

/** A format's name, how it starts with each byte as a character, and the way out. The first match counts. */
// biome-ignore format: a table
const FORMATS = [
  ['an Arrow stream', /^\xff{4}/, READ_ANY],
  ['an Arrow file', /^ARROW1/, READ_ANY],
  ['a safetensors file', /^.{4}\0{4}\s*\{/s, READ_ANY],
  ['an npy file', /^\x93NUMPY/, READ_ANY],
  ['a torch.save file', /^(\x80.(\x95.{8})?\x8a\nl\xfc\x9cF|PK\x03\x04.{26}[^/]*\/data\.pkl)/s, READ_ANY],
  ['a zip archive', /^PK\x03\x04/, 'if it is an npz or a torch.save file, openTensors() of tensorwire/files reads it'],
  ['a joblib file', /^\x80.*joblib\.numpy_pickle/s, `${RESAVE} pickle.dump or numpy.savez`],
  ['a pickle', /^\x80[\x02-\x05][!-\xff]/, READ_ANY],
  ['a pickle of protocol 0 or 1', /^(\(+([dl]p\d+\n|[FIL]-?[\d.]+L?\n|[SV][^\n]*\np\d|K.[(GJKMUX\]ct}]|X..\0\0)|\(*[\]}]q[\0\x01]|\(*c[\w.]+\n\w*(\n|$))/s, `${RESAVE} pickle.dump(value, file, protocol=5)`],
  ['Feather version 1', /^FEA1/, `${RESAVE} pyarrow.feather.write_feather, which writes version 2`],
  ['a Parquet file', /^PAR1/, `${RESAVE} pyarrow.feather.write_feather`],
  ['an HDF5 file', /^\x89HDF/, `${RESAVE} numpy.savez, using h5py to load it`],
  ['a GGUF file', /^GGUF/, `${RESAVE} safetensors, using the gguf package to load it`],
  ['an ONNX model', /^\x08[\x01-\x0f][\x12\x1a(:B]/, `${RESAVE} numpy.savez, using onnx.numpy_helper for its weights`],
  ['a Git LFS pointer', /^version (https:\/\/git-lfs|$)/, 'run "git lfs pull" to get the file itself'],
  ['an HTML or XML page', /^(\xef\xbb\xbf)?\s*<(!doctyp|!--|html|head|body|\?xml)/i, 'a server may have sent it in place of the file, so check the URL and your access'],
  ['gzip data', /^\x1f\x8b\x08/, 'pipe it through gunzip'],
  ['zlib data, as joblib compresses it', /^x[\x5e\x9c\xda](?!\0\0)/, `${RESAVE} pickle.dump or numpy.savez`],
] as const;

export type FormatName = (typeof FORMATS)[number][0];

function findFormat(bytes: Uint8Array): (typeof FORMATS)[number] | undefined {
  const start = String.fromCharCode(...bytes.subarray(0, HEAD_BYTES));
  return FORMATS.find(([, pattern]) => pattern.test(start));
}

const describe = ([name, , cure]: (typeof FORMATS)[number]): string => `it looks like ${name}; ${cure}`;

/** Refuses a format that was recognised by other means than its first bytes. */
export function refuseFormat(name: FormatName): never {
  return fail('UNSUPPORTED', describe(FORMATS.find(([known]) => known === name) as (typeof FORMATS)[number]));
}

/** The first bytes in hex. */
export const hexStart = (bytes: Uint8Array, count = 8, separator = ' '): string =>
  Array.from(bytes.subarray(0, count), (byte) => byte.toString(16).padStart(2, '0')).join(separator);

/** Refuses a file that no reader recognised, given its first bytes. */
export function refuseUnknown(head: Uint8Array): never {
  if (head.length === 0) fail('TRUNCATED', 'it is empty');
  const format = findFormat(head);
  if (format && !format[2].includes('openTensors')) fail('UNSUPPORTED', describe(format));
  return fail('UNSUPPORTED', `it is not in a known tensor format; it starts with ${hexStart(head)}`);
}

/**
 * The error to throw when a reader has failed on `bytes`: one that names their format, if they look like any but
 * `ownFormats`, and otherwise the reader's own.
 */
export function explainFailure(error: unknown, bytes: Uint8Array, ...ownFormats: FormatName[]): unknown {
  if (!(error instanceof TensorwireError) || error.code === 'INVALID_ARGUMENT') return error;
  const format = findFormat(bytes);
  if (!format || ownFormats.includes(format[0])) return error;
  const code = error.code === 'UNSUPPORTED' ? error.code : 'BAD_DATA';
  return new TensorwireError(code, `the input is in another format: ${describe(format)}`, { cause: error });
}
