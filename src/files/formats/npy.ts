import { fail } from '../../errors.js';
import { npyHead, npyHeadLength, npyTextCount, parseNpyHead, readNpyText } from '../../formats/npy.js';
import type { ByteSource } from '../../io/byte-source.js';
import { TEXT_VALUE_BYTES } from '../../pickle/value-tally.js';
import { tensorLabel } from '../../tensor/batch-input.js';
import { loneTensorsOf, refuseMeta } from '../fit.js';
import { type LazyTensor, partsOfTensors, RangedTensor } from '../lazy-tensor.js';
import {
  type Field,
  type Item,
  loneItem,
  type Opened,
  oneItem,
  type Parts,
  type Place,
  unreadField,
} from '../model.js';
import { counted } from '../text.js';
import { type SpendText, textBudget } from '../text-budget.js';

/** Reads the header, and leaves the tensor in the file. */
export async function npyItem(file: ByteSource, name: string): Promise<Item> {
  const head = await file.read(0, npyHeadLength(file.head));
  return loneItem(new RangedTensor(file, parseNpyHead(head, file.size)), name);
}

/** The field for an npy file that holds strings, or undefined for any other. `read` gives the whole file. */
export async function npyTextField(
  name: string,
  { head, size }: Pick<ByteSource, 'head' | 'size'>,
  read: () => Promise<Uint8Array>,
  spend: SpendText,
): Promise<Field | undefined> {
  const count = npyTextCount(head);
  if (count === undefined) return undefined;
  try {
    spend(size + count * TEXT_VALUE_BYTES);
    return { kind: 'value', name, value: readNpyText(await read()) };
  } catch (error) {
    return unreadField(name, error);
  }
}

/** Opens an npy file as one tensor, or as text where it holds strings. */
export function open({ file, stem }: Place): Opened {
  return oneItem('npy', 'npy', async () => {
    const start = { head: await file.read(0, npyHeadLength(file.head)), size: file.size };
    const text = await npyTextField(stem, start, () => file.readExactly(0, file.size), textBudget());
    return text ? { fields: [text], unnamed: true } : npyItem(file, stem);
  });
}

/** The header for a tensor, or an error with the way out where numpy lacks its dtype. */
export function numpyHead(name: string, tensor: LazyTensor): Uint8Array {
  if (/^(bfloat|float8)/.test(tensor.dtype)) {
    fail('UNSUPPORTED', `${tensorLabel(name)} is ${tensor.dtype}, which numpy lacks; \`cast\` float32 widens it`);
  }
  return npyHead(tensor);
}

/** Writes an item's one tensor. */
export async function* write(items: AsyncIterable<Item>): Parts {
  for await (const item of items) {
    const tensors = loneTensorsOf(item, 'npy');
    if (tensors.length !== 1) {
      const found = counted(tensors.length, 'tensor');
      fail('UNSUPPORTED', `npy holds one tensor, and this has ${found}; \`only\` picks one`);
    }
    refuseMeta(item, 'npy');
    const [[name, tensor]] = tensors;
    yield [numpyHead(name, tensor)];
    yield* partsOfTensors([tensor]);
  }
}
