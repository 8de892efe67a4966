// safetensors, npy and npz, by ranges.
import { fail, quote } from '../../errors.js';
import { npyHeadLength, parseNpyHead } from '../../formats/npy.js';
import { npzMembers } from '../../formats/npz.js';
import { parseSafetensorsHead, safetensorsHeadLength } from '../../formats/safetensors.js';
import {
  findZipDirectory,
  memberContent,
  memberStart,
  parseZipDirectory,
  ZIP_TAIL_BYTES,
  type ZipMember,
} from '../../formats/zip.js';
import { readStored } from '../../io/stored-tensor.js';
import { checkLimit } from '../../limits.js';
import type { Tensor } from '../../tensor/types.js';
import { type Input, readExactly, storedTensor } from './input.js';
import { latestOnly, runOf } from './lazy-tensor.js';
import { at, type Field, type Item, type Opened, oneItem, tensorField, unreadField } from './model.js';
import { loneItem } from './python.js';

/** Room for the local header of a member, and for the header of any array that numpy would load. */
const MEMBER_START_BYTES = 2 ** 17;
const NPY_HEAD_BYTES = 2 ** 14;
const NOT_NPY = 'not an npy file';

export function openSafetensors(input: Input): Opened {
  return oneItem('safetensors', 'safetensors', async () => {
    const head = await input.read(0, safetensorsHeadLength(await input.read(0, 8)));
    const { tensors, meta } = parseSafetensorsHead(head, input.size);
    return { fields: tensors.map((stored) => tensorField(stored.name, storedTensor(input, stored))), meta };
  });
}

export function openNpy(input: Input, stem: string): Opened {
  return oneItem('npy', 'npy', async () => {
    const head = await input.read(0, npyHeadLength(await input.read(0, 12)));
    return loneItem(storedTensor(input, parseNpyHead(head, input.size)), stem);
  });
}

async function npzItem(input: Input): Promise<Item> {
  const tail = await input.read(Math.max(input.size - ZIP_TAIL_BYTES, 0), ZIP_TAIL_BYTES);
  const directory = findZipDirectory(tail, input.size);
  const entries = await readExactly(input, directory.byteOffset, directory.byteLength);
  const latest = latestOnly<Tensor>();
  const record = ({ headerOffset, endOffset }: ZipMember, most = Number.POSITIVE_INFINITY): Promise<Uint8Array> =>
    readExactly(input, headerOffset, Math.min(endOffset - headerOffset, most));

  const fieldOf = async (name: string, member: ZipMember): Promise<Field> => {
    const start = memberStart(await record(member, MEMBER_START_BYTES), member, NPY_HEAD_BYTES);
    if (!member.name.endsWith('.npy') && start[0] !== 0x93) return { kind: 'unread', name, reason: NOT_NPY };
    const stored = parseNpyHead(start, member.byteLength);
    // Whole, because the CRC is that of the whole member.
    const whole = latest(() =>
      at(`member ${quote(name)}`, async () => {
        if (member.storedBytes < member.byteLength) checkLimit('inflatedBytes', member.byteLength, 'its size');
        return readStored(memberContent(await record(member), member), stored);
      }),
    );
    // No read of an empty tensor would ever check it.
    if (stored.byteLength === 0) memberContent(await record(member), member);
    const { dtype, shape } = stored;
    return tensorField(name, { dtype, shape, read: async (first, count) => runOf(await whole(), first, count) });
  };

  const fields: Field[] = [];
  for (const [name, member] of npzMembers(parseZipDirectory(entries, directory))) {
    const found = (): Promise<Field> => fieldOf(name, member).catch((error) => unreadField(name, error));
    fields.push(await at(`member ${quote(name)}`, found));
  }
  if (fields.length > 0 && fields.every((field) => field.kind === 'unread' && field.reason === NOT_NPY)) {
    const isCheckpoint = fields.some(({ name }) => name.endsWith('/data.pkl'));
    fail(
      'UNSUPPORTED',
      isCheckpoint ? 'torch.save files are not read; save it as safetensors' : 'this zip has no npy file',
    );
  }
  return { fields, checksummed: fields.some(({ kind }) => kind === 'tensors') };
}

export const openNpz = (input: Input): Opened => oneItem('npz', 'npz', () => npzItem(input));
