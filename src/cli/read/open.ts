// Recognises a format by its first bytes.

import { schemaFault } from '../../arrow/read-rows.js';
import { ARROW_STREAM_MAGIC } from '../../arrow-ipc/walk.js';
import { ByteReader } from '../../byte-reader.js';
import { startsWith } from '../../bytes.js';
import { ARROW_FILE_MAGIC, IpcKind, parseIpcHeader } from '../../codec/ipc.js';
import { looksLikeLmdb } from '../../dataset/lmdb/header.js';
import { fail } from '../../errors.js';
import { NPY_MAGIC } from '../../formats/npy.js';
import { looksLikePyarrow } from '../../formats/pyarrow/index.js';
import { looksLikeZip } from '../../formats/zip.js';
import { looksLikeSafetensors, startText } from '../../volume/open-file.js';
import { openColumns } from './columns.js';
import { openLmdb } from './dataset.js';
import { type Input, readAll } from './input.js';
import type { Opened } from './model.js';
import { openPacked } from './packed.js';
import { openNpy, openNpz, openSafetensors } from './plain-files.js';
import { openEnvelope, openPickle, openPyarrow } from './python.js';
import { type ArrowForm, readArrowSchema } from './record-batch.js';

const HEAD_BYTES = 2 ** 16;
const GIT_LFS_POINTER = 'version https://git-lfs';

/** PROTO, a version, and then an opcode, all of which are printable or above. */
const looksLikePickle = (head: Uint8Array): boolean =>
  head[0] === 0x80 && head[1] >= 2 && head[1] <= 5 && head[2] > 0x20;

/** A length that fits the file, and then the marker of a msgpack array. */
function looksLikeEnvelope(head: Uint8Array, size: number): boolean {
  const marker = head[4];
  return (marker >> 4 === 0x9 || marker === 0xdc || marker === 0xdd) && new ByteReader(head, 'the file').u32() < size;
}

/** Before Arrow 0.15 a stream had no magic. */
function looksLikeOldStream(head: Uint8Array): boolean {
  try {
    const reader = new ByteReader(head, 'the file');
    return parseIpcHeader(reader.take(reader.u32())).kind === IpcKind.schema;
  } catch {
    return false;
  }
}

export async function isPackedStream(input: Input): Promise<boolean> {
  if (!startsWith(await input.read(0, 4), ARROW_STREAM_MAGIC)) return false;
  return !schemaFault({ ...(await readArrowSchema(input, 'stream')), batches: [] });
}

async function openArrow(input: Input, form: ArrowForm): Promise<Opened> {
  const schema = await readArrowSchema(input, form);
  return (schemaFault({ ...schema, batches: [] }) ? openColumns : openPacked)(input, form, schema);
}

function refuseUnknown(head: Uint8Array): never {
  if (head.length === 0) fail('TRUNCATED', 'it is empty');
  if (new TextDecoder().decode(head.subarray(0, GIT_LFS_POINTER.length)) === GIT_LFS_POINTER) {
    fail('UNSUPPORTED', 'it is a Git LFS pointer, not the file itself; run "git lfs pull"');
  }
  if (startsWith(head, [0x1f, 0x8b])) fail('UNSUPPORTED', 'it is compressed with gzip; pipe it through gunzip');
  return fail('UNSUPPORTED', `it is not in a known tensor format; it starts with ${startText(head)}`);
}

/** `stem` names what the file leaves unnamed. */
export async function openInput(input: Input, stem: string): Promise<Opened> {
  if (startsWith(await input.read(0, 4), ARROW_STREAM_MAGIC)) return openArrow(input, 'stream');
  const head = await input.read(0, HEAD_BYTES);
  if (startsWith(head, ARROW_FILE_MAGIC)) return openArrow(input, 'file');
  if (startsWith(head, NPY_MAGIC)) return openNpy(input, stem);
  if (looksLikeZip(head)) return openNpz(input);
  if (looksLikeLmdb(head) && input.synchronous) return openLmdb(await input.synchronous());
  if (looksLikeSafetensors(head)) return openSafetensors(input);
  if (looksLikePickle(head)) return openPickle(input, stem);
  if (looksLikeOldStream(head)) return openArrow(input, 'stream');
  if (looksLikePyarrow(head)) return openPyarrow(input, stem);
  if (looksLikeEnvelope(head, input.size)) return openEnvelope(input, stem);
  // A blob's counts are judged against its length, so one with very many arrays is known only as a whole.
  const mayBeBlob = input.size > head.length && startsWith(head, ARROW_STREAM_MAGIC, 16);
  return mayBeBlob && looksLikePyarrow(await readAll(input)) ? openPyarrow(input, stem) : refuseUnknown(head);
}
