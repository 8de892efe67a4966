// Reads a torch.save file that is in memory.

import { ByteReader } from '../../byte-reader.js';
import type { Bytes } from '../../bytes.js';
import { mustCopy } from '../../codec/copy-mode.js';
import { quote, within } from '../../errors.js';
import { type CopyOptions, copyMode, readStored } from '../../io/stored-tensor.js';
import { looksLikeZip } from '../../known-formats.js';
import { refuseUnknownOptions } from '../../options.js';
import { Budget } from '../../pickle/budget.js';
import { buildValue, type PickleOptions, pickleGraph } from '../../pickle/decode.js';
import type { PyInput, PyValue } from '../../pickle/python-value.js';
import { checkStoredCount } from '../../pickle/torch-storage.js';
import { decodeFile } from '../decode-file.js';
import { memberContent, STORED, type ZipMember, zipMembers } from '../zip.js';
import { COUNT_BYTES, checkLegacyLength, isBigEndian, legacyLayout, SUBJECT, zipLayout } from './layout.js';

type TorchOptions = Pick<PickleOptions, 'copy' | 'exact' | 'lenient'>;

/** The content of a member of a torch.save zip. torch can be told to compute no CRCs, and then leaves them zero. */
export function torchMember(record: Uint8Array, member: ZipMember): Uint8Array {
  return within(`member ${quote(member.name)}`, () => memberContent(record, member, member.crc !== 0));
}

function readZip(file: Uint8Array, options: TorchOptions): PyInput {
  const copy = copyMode(options.copy);
  const members = zipMembers(file);
  const { pickle, byteOrder, storageOf } = zipLayout(members);
  const contents = new Map<ZipMember, Uint8Array>();
  const contentOf = (member: ZipMember): Uint8Array => {
    if (member.method !== STORED) mustCopy(copy, `member ${quote(member.name)}`, 'is compressed');
    const content = contents.get(member) ?? torchMember(file.subarray(member.headerOffset, member.endOffset), member);
    contents.set(member, content);
    return content;
  };
  const bigEndian = isBigEndian(byteOrder && contentOf(byteOrder));
  const bytes = contentOf(pickle);
  return buildValue(pickleGraph(bytes, options), bytes, {
    ...options,
    budget: new Budget(members.reduce((sum, { byteLength }) => sum + byteLength, 0)),
    fromStorage: (id, stored) => readStored(contentOf(storageOf(id)), { ...stored, bigEndian }, copy),
  });
}

function readLegacy(file: Uint8Array, options: TorchOptions): PyInput {
  const copy = copyMode(options.copy);
  const layout = legacyLayout(file, options.exact);
  checkLegacyLength(layout, file.length);
  return buildValue(layout.root, file, {
    ...options,
    fromStorage(id, stored) {
      const { count, byteOffset, byteLength } = layout.storageOf(id);
      const reader = new ByteReader(file, SUBJECT, byteOffset - COUNT_BYTES);
      checkStoredCount(reader, count);
      return readStored(reader.take(byteLength), stored, copy);
    },
  });
}

/** The value in a torch.save file of either layout. */
export const readTorch = (file: Uint8Array, options: TorchOptions): PyInput =>
  looksLikeZip(file) ? readZip(file, options) : readLegacy(file, options);

/**
 * Reads the plain data in a file that `torch.save` wrote, as a zip or in the legacy layout. No pickled code is run, and
 * any other class is refused by name. Tensors that are aligned and in C order are views on `bytes`; others are copies.
 *
 * @example
 * const stateDict = decodeTorch(await readFile('model.pt'));
 */
export function decodeTorch(bytes: Bytes, options?: CopyOptions): PyValue {
  const { copy } = refuseUnknownOptions('decodeTorch', options, ['copy']);
  return decodeFile(bytes, ['a torch.save file', 'a zip archive'], (file) => readTorch(file, { copy }) as PyValue);
}
