import { encodeEnvelope, locateEnvelopeTensor, readEnvelope } from '../../formats/envelope.js';
import { pythonWriter } from '../fit.js';
import { RangedTensor } from '../lazy-tensor.js';
import { type Item, loneItem, type Opened, oneItem, type Place } from '../model.js';
import { AS_SAVED, pythonItem } from '../python-item.js';

/** A lone array is left in the file. A pickle that runs past the head holds its arrays itself. */
async function envelopeItem({ file, stem }: Place): Promise<Item> {
  const stored = locateEnvelopeTensor(file.head)?.stored;
  if (stored && stored.byteOffset + stored.byteLength === file.size)
    return loneItem(new RangedTensor(file, stored), stem);
  return pythonItem(readEnvelope(await file.readExactly(0, file.size), AS_SAVED), stem);
}

/** Opens an envelope as one item. */
export const open = (place: Place): Opened => oneItem('envelope', 'MaxFrame envelope', () => envelopeItem(place));

/** Writes an item as one Python value. */
export const write = pythonWriter('an envelope', encodeEnvelope);
