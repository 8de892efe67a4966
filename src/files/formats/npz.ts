import { fail, quote } from '../../errors.js';
import { parseNpyHead } from '../../formats/npy.js';
import { checkNpzName, NpzWriter, npzMembers } from '../../formats/npz.js';
import { memberContent, memberStart, type ZipMember } from '../../formats/zip.js';
import type { ByteSource } from '../../io/byte-source.js';
import { readStored } from '../../io/stored-tensor.js';
import { checkLimit } from '../../limits.js';
import { tensorLabel } from '../../tensor/batch-input.js';
import type { Tensor } from '../../tensor/types.js';
import { loneTensorsOf, refuseMeta } from '../fit.js';
import { latestOnly, loadTensor, runOf } from '../lazy-tensor.js';
import {
  type Field,
  type Item,
  type Opened,
  oneItem,
  type Parts,
  type Place,
  tensorField,
  unreadField,
  type WriteOptions,
  withLabel,
} from '../model.js';
import { textBudget } from '../text-budget.js';
import { npyTextField, numpyHead } from './npy.js';
import { readRecord, readZipMembers } from './zip.js';

/** Room for the local header of a member, and for the header of any array that numpy would load. */
const MEMBER_START_BYTES = 2 ** 17;
const NPY_HEAD_BYTES = 2 ** 14;
const NOT_NPY = 'not an npy file';

async function npzItem(file: ByteSource): Promise<Item> {
  const latest = latestOnly<Tensor>();
  const spendText = textBudget();

  const fieldOf = async (name: string, member: ZipMember): Promise<Field> => {
    const start = memberStart(await readRecord(file, member, MEMBER_START_BYTES), member, NPY_HEAD_BYTES);
    if (!member.name.endsWith('.npy') && start[0] !== 0x93) return { kind: 'unread', name, reason: NOT_NPY };
    const content = async (): Promise<Uint8Array> => memberContent(await readRecord(file, member), member);
    const text = await npyTextField(name, { head: start, size: member.byteLength }, content, spendText);
    if (text) return text;
    const stored = parseNpyHead(start, member.byteLength);
    // Whole, because the CRC is that of the whole member.
    const whole = latest(() =>
      withLabel(`member ${quote(name)}`, async () => {
        if (member.storedBytes < member.byteLength) checkLimit('inflatedBytes', member.byteLength, 'its size');
        return readStored(await content(), stored);
      }),
    );
    // No read of an empty tensor would ever check it.
    if (stored.byteLength === 0) await content();
    const { dtype, shape } = stored;
    return tensorField(name, { dtype, shape, read: async (first, count) => runOf(await whole(), first, count) });
  };

  const fields: Field[] = [];
  for (const [name, member] of npzMembers(await readZipMembers(file))) {
    const found = (): Promise<Field> => fieldOf(name, member).catch((error) => unreadField(name, error));
    fields.push(await withLabel(`member ${quote(name)}`, found));
  }
  if (fields.length > 0 && fields.every((field) => field.kind === 'unread' && field.reason === NOT_NPY)) {
    fail('UNSUPPORTED', 'this zip has no npy file, and torch.save did not write it');
  }
  return { fields, checksummed: fields.some(({ kind }) => kind === 'tensors') };
}

/** Opens an npz as one item, with a field for each member. */
export const open = ({ file }: Place): Opened => oneItem('npz', 'npz', () => npzItem(file));

/** Writes an item with a member for each tensor. */
export async function* write(items: AsyncIterable<Item>, { compress = false }: WriteOptions): Parts {
  for await (const item of items) {
    const tensors = loneTensorsOf(item, 'npz');
    refuseMeta(item, 'npz');
    for (const [name, tensor] of tensors) {
      numpyHead(name, tensor);
      await withLabel(tensorLabel(name), () => checkNpzName(name));
    }
    const writer = new NpzWriter(compress);
    for (const [name, tensor] of tensors) yield writer.add(name, await loadTensor(tensor));
    yield writer.finish();
  }
}
