// Tells formats by their first bytes: to choose a reader, and to say what a file is when its reader has failed.
// biome-ignore-all lint/suspicious/noControlCharactersInRegex: the patterns match bytes
import { startsWith } from './bytes.js';
import { TensorwireError } from './errors.js';

const HEAD_BYTES = 1024;
const READ_ANY = 'openTensors() of tensorwire/files reads it';
const RESAVE = 'load it in Python and save it again with';

/** The first bytes as text, with a character for each. */
export const startText = (head: Uint8Array, length: number): string => String.fromCharCode(...head.subarray(0, length));

/** Arrow's file form, which ends with a footer. */
export const looksLikeArrowFile = (head: Uint8Array): boolean => startText(head, 6) === 'ARROW1';

/** An Arrow stream as written since Arrow 0.15. */
export const looksLikeArrowStream = (head: Uint8Array): boolean => startsWith(head, [0xff, 0xff, 0xff, 0xff]);

/** An npy file, of any version. */
export const looksLikeNpy = (head: Uint8Array): boolean => startText(head, 6) === '\x93NUMPY';

/** A zip's first member, or the end record of an empty one. */
export const looksLikeZip = (head: Uint8Array): boolean =>
  startsWith(head, [0x50, 0x4b, 3, 4]) || startsWith(head, [0x50, 0x4b, 5, 6]);

/** The name of a zip's first member, as far as 1 kB holds it. */
export const firstZipName = (head: Uint8Array): string => startText(head.subarray(30, 1024), head[26] + 256 * head[27]);

/** A zip that starts as those of torch.save do, or the magic number of the legacy layout, in a frame or not. */
export function looksLikeTorch(head: Uint8Array): boolean {
  if (looksLikeZip(head)) return /^[^/]*\/(data\.pkl|version)$/.test(firstZipName(head));
  return head[0] === 0x80 && startsWith(head, [0x8a, 10, 0x6c, 0xfc, 0x9c, 0x46], head[2] === 0x95 ? 11 : 2);
}

/** safetensors has no magic: eight bytes of length, then JSON. */
export function looksLikeSafetensors(head: Uint8Array): boolean {
  const first = head.subarray(8).find((byte) => !' \t\r\n'.includes(String.fromCharCode(byte)));
  return first === '{'.charCodeAt(0) && startsWith(head, [0, 0, 0, 0], 4);
}

/** PROTO, a version, and then an opcode, all of which are printable or above. */
export const looksLikePickle = (head: Uint8Array): boolean =>
  head[0] === 0x80 && head[1] >= 2 && head[1] <= 5 && head[2] > 0x20;

/** A format's name, its test or a pattern with a character for each byte, and the way out. The first match counts. */
// biome-ignore format: a table
export const KNOWN_FORMATS = [
  ['an Arrow stream', looksLikeArrowStream, READ_ANY],
  ['an Arrow file', looksLikeArrowFile, READ_ANY],
  ['a safetensors file', looksLikeSafetensors, READ_ANY],
  ['an npy file', looksLikeNpy, READ_ANY],
  ['a torch.save file', looksLikeTorch, READ_ANY],
  ['a zip archive', looksLikeZip, 'if it is an npz or a torch.save file, openTensors() of tensorwire/files reads it'],
  ['a joblib file', /^\x80.*joblib\.numpy_pickle/s, `${RESAVE} pickle.dump or numpy.savez`],
  ['a pickle', looksLikePickle, READ_ANY],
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

export type FormatName = (typeof KNOWN_FORMATS)[number][0];

/** The row of the format that `bytes` look like, if any. */
export function findFormat(bytes: Uint8Array): (typeof KNOWN_FORMATS)[number] | undefined {
  const start = startText(bytes, HEAD_BYTES);
  return KNOWN_FORMATS.find(([, test]) => (test instanceof RegExp ? test.test(start) : test(bytes)));
}

/** Names a format and the way out. */
export const describeFormat = ([name, , cure]: (typeof KNOWN_FORMATS)[number]): string =>
  `it looks like ${name}; ${cure}`;

/** The first bytes in hex. */
export const hexStart = (bytes: Uint8Array, count = 8, separator = ' '): string =>
  Array.from(bytes.subarray(0, count), (byte) => byte.toString(16).padStart(2, '0')).join(separator);

/**
 * The error to throw when a reader has failed on `bytes`: one that names their format, if they look like any but
 * `ownFormats`, and otherwise the reader's own.
 */
export function explainFailure(error: unknown, bytes: Uint8Array, ...ownFormats: FormatName[]): unknown {
  if (!(error instanceof TensorwireError) || error.code === 'INVALID_ARGUMENT') return error;
  const format = findFormat(bytes);
  if (!format || ownFormats.includes(format[0])) return error;
  const code = error.code === 'UNSUPPORTED' ? error.code : 'BAD_DATA';
  return new TensorwireError(code, `the input is in another format: ${describeFormat(format)}`, { cause: error });
}
