import { encodeEnvelope, envelopeHeadLength, locateEnvelopeTensor, readEnvelope } from '../../formats/envelope.js';
import { pythonWriter } from '../fit.js';
import { RangedTensor } from '../lazy-tensor.js';
import { type Item, loneItem, type Opened, oneItem, type Place } from '../model.js';
import { AS_SAVED, pythonItem } from '../python-item.js';

/** A longer pickle holds its arrays itself, and is not worth reading twice to learn that. */
const MAX_LONE_ARRAY_HEAD_BYTES = 2 ** 16;

/** A lone array is left in the file. */
async function envelopeItem({ file, stem }: Place): Promise<Item> {
  let head = await file.read(0, 4);
  while (envelopeHeadLength(head) > head.length && envelopeHeadLength(head) <= MAX_LONE_ARRAY_HEAD_BYTES) {
    head = await file.readExactly(0, envelopeHeadLength(head));
  }
  const stored = envelopeHeadLength(head) <= head.length ? locateEnvelopeTensor(head) : undefined;
  const fillsFile = stored && stored.byteOffset + stored.byteLength === file.size;
  if (fillsFile) return loneItem(new RangedTensor(file, stored), stem);
  return pythonItem(readEnvelope(await file.readExactly(0, file.size), AS_SAVED), stem);
}

export const open = (place: Place): Opened => oneItem('envelope', 'MaxFrame envelope', () => envelopeItem(place));

export const write = pythonWriter('an envelope', encodeEnvelope);
