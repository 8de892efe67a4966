// What is shown of a whole batch or record, and of a value that is not a tensor.
import { element, fit, paint } from './dom.js';
import type { Listed } from './field-list.js';
import type { FieldView, ItemView, Pixels } from './protocol.js';

const CARD_HEIGHT = 300;

function canvasOf(pixels: Pixels, maxHeight: number): HTMLElement {
  const canvas = element('canvas', pixels.height < maxHeight ? 'picture coarse' : 'picture');
  return fit(paint(canvas, pixels), pixels.width, pixels.height, maxHeight);
}

function card(title: string, pixels: Pixels): HTMLElement {
  const heading = element('h3', '', `${title} · ${pixels.width} × ${pixels.height}`);
  return element('section', '', heading, canvasOf(pixels, CARD_HEIGHT));
}

/** The listed fields of an item together, and its `meta`. */
export function overviewParts({ key, meta, overlay }: ItemView, { fields, note }: Listed): HTMLElement[] {
  const cards = fields.flatMap(({ name, image }) => (image ? [card(name, image)] : []));
  if (overlay && cards.length > 1) cards.push(card('mask over image', overlay));
  const rows = fields.flatMap(({ name, image, text, type }) =>
    image ? [] : [element('dt', '', name), element('dd', text === undefined ? 'mono' : '', text ?? type)],
  );
  const remark = note ?? (fields.length === 0 && 'It holds nothing.');
  return [
    element('h2', '', key === undefined ? 'Overview' : `Record ${key}`),
    remark && element('p', 'quiet', remark),
    cards.length > 0 && element('div', 'cards', ...cards),
    rows.length > 0 && element('dl', '', ...rows),
    meta !== undefined && element('section', '', element('h3', '', 'meta'), element('pre', '', meta)),
  ].filter((part) => typeof part === 'object');
}

/** An encoded image, or the text of any other value. */
export function valueParts({ name, type, image, text }: FieldView): HTMLElement[] {
  const bar = element('div', 'bar', element('h2', '', name), element('span', 'mono quiet', type));
  return [bar, image ? canvasOf(image, 2 * CARD_HEIGHT) : element('pre', '', text)];
}
