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

/** Keys such as 1 and "1" give one name twice, and the page goes by names. */
function numberRepeats(views: FieldView[]): void {
  const counts = new Map<string, number>();
  for (const view of views) {
    const count = (counts.get(view.name) ?? 0) + 1;
    counts.set(view.name, count);
    if (count > 1) view.name += ` (${count})`;
  }
}

/** What the page lists of a batch or record. */
export async function itemView({ fields, meta }: Item, key: string | undefined): Promise<ItemView> {
  const views = await Promise.all(fields.map(fieldView));
  numberRepeats(views);
  const [mask, image] = [true, false].map(
    (wanted) => views.find((view) => view.image && isMask(view) === wanted)?.image,
  );
  const metaText = JSON.stringify(meta, null, 2)?.slice(0, TEXT_ROOM);
  return { key, fields: views, meta: metaText, overlay: image && mask && overlay(image, mask) };
}
