import type { Field, Item } from '../files/model.js';
import { dtypeText, shapeText } from '../files/summary.js';
import { typeText, valueText } from '../files/value-text.js';
import { brightenMask, decodeImage, overlay } from './images.js';
import type { FieldView, ItemView } from './protocol.js';

const TEXT_ROOM = 20_000;
const isMask = ({ name }: { name: string }): boolean => /mask/i.test(name);

/** Text as it is, and a list of sentences one to a line. */
function textOf(value: unknown): string {
  const lines = [value].flat();
  const isText = lines.length > 0 && lines.every((line) => typeof line === 'string');
  return isText ? lines.join('\n').slice(0, TEXT_ROOM) : valueText(value, TEXT_ROOM);
}

async function fieldView(field: Field): Promise<FieldView> {
  const view = { name: field.name, tensorCount: 0, text: undefined, image: undefined };
  if (field.kind === 'unread') return { ...view, type: 'not read', text: field.reason };
  if (field.kind === 'tensors') {
    return { ...view, type: `${dtypeText(field)} ${shapeText(field)}`, tensorCount: field.tensors.length };
  }
  const { value } = field;
  const image = value instanceof Uint8Array ? await decodeImage(value) : undefined;
  if (!image) return { ...view, type: typeText(value), text: textOf(value) };
  return {
    ...view,
    type: valueText(value, TEXT_ROOM).slice(1, -1),
    image: isMask(field) ? brightenMask(image) : image,
  };
}

export async function itemView({ fields, meta }: Item, key: string | undefined): Promise<ItemView> {
  const views = await Promise.all(fields.map(fieldView));
  const [mask, image] = [true, false].map(
    (wanted) => views.find((view) => view.image && isMask(view) === wanted)?.image,
  );
  const metaText = JSON.stringify(meta, null, 2)?.slice(0, TEXT_ROOM);
  return { key, fields: views, meta: metaText, overlay: image && mask && overlay(image, mask) };
}
