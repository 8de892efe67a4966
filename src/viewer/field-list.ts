// The list of names at the side, and which of them a filter keeps.
import { formatCount } from '../files/text.js';
import { element } from './dom.js';
import type { FieldView } from './protocol.js';

/** More names than this would make the page slow. */
const MOST_LISTED = 500;

/** The fields to list, and what to say of those that are left out. */
export interface Listed {
  fields: FieldView[];
  note: string | undefined;
}

/** A copy in the order in which people count: `layer.2` comes before `layer.10`. */
export function sortedByName(fields: readonly FieldView[]): FieldView[] {
  const { compare } = new Intl.Collator('en', { numeric: true });
  return fields.toSorted((a, b) => compare(a.name, b.name));
}

/** Case does not count, nor do spaces around the filter. */
export function listedOf(fields: readonly FieldView[], filter = ''): Listed {
  const text = filter.trim();
  const matching = fields.filter(({ name }) => name.toLowerCase().includes(text.toLowerCase()));
  const listed = matching.slice(0, MOST_LISTED);
  if (text && listed.length === 0) return { fields: listed, note: `No name contains “${text}”.` };
  const cut = `These are the first ${MOST_LISTED} of ${formatCount(matching.length)} names. The filter finds the others.`;
  return { fields: listed, note: listed.length < matching.length ? cut : undefined };
}

/** Fills `nav`. It is one stop for Tab, and the up and down arrows move within it. A name of null is the overview. */
export function fieldList(nav: HTMLElement, onChoose: (name: string | null) => void) {
  let buttons = new Map<string | null, HTMLElement>();
  nav.onkeydown = (event) => {
    const all = [...buttons.values()];
    const place = all.indexOf(event.target as HTMLElement);
    const wanted = { ArrowUp: place - 1, ArrowDown: place + 1, Home: 0, End: all.length - 1 }[event.key];
    if (wanted === undefined) return;
    event.preventDefault();
    all[wanted]?.focus();
    all[wanted]?.click();
  };
  const entry = (name: string | null, type?: string): [string | null, HTMLElement] => {
    const label = [element('span', '', name ?? 'Overview'), type && element('span', 'mono quiet', type)];
    return [name, Object.assign(element('button', '', ...label), { onclick: () => onChoose(name) })];
  };
  let lastListed: Listed | undefined;
  let lastChosen: string | null = null;

  return (listed: Listed | undefined, chosen: string | null): void => {
    const hadFocus = nav.contains(document.activeElement);
    if (listed !== lastListed) {
      lastListed = listed;
      buttons = new Map(listed ? [entry(null), ...listed.fields.map(({ name, type }) => entry(name, type))] : []);
      const note = listed?.note ? [Object.assign(element('p', 'note quiet', listed.note), { role: 'status' })] : [];
      nav.replaceChildren(...buttons.values(), ...note);
    }
    const current = buttons.get(chosen) ?? buttons.get(null);
    for (const [name, node] of buttons) {
      Object.assign(node, { ariaCurrent: String(name === chosen), tabIndex: node === current ? 0 : -1 });
    }
    if (hadFocus && !nav.contains(document.activeElement)) current?.focus();
    if (!current || chosen === lastChosen) return;
    lastChosen = chosen;
    current.scrollIntoView({ block: 'nearest', inline: 'nearest' });
  };
}
