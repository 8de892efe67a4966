// The whole view as the part of the address after the #, so that reload, Back and bookmarks work.
import type { Choice } from './protocol.js';

export interface View extends Choice {
  /** The name of a file that was opened in the page, in place of the served one. */
  file?: string;
  /** The batch or record. */
  item?: number;
  /** By name, so that it holds from one batch to the next. null is the overview, and undefined is no choice yet. */
  name?: string | null;
  filter?: string;
}

/** Leaves out what is as by default. */
export function addressOf({ file, item, name, filter, member, at, zoom, corner, heat, whole }: View): string {
  const parts = Object.entries({
    file,
    item: item || undefined,
    name: name ?? undefined,
    overview: name === null || undefined,
    filter: filter || undefined,
    member: member || undefined,
    at: at?.some(Boolean) ? at : undefined,
    zoom,
    corner: zoom ? corner : undefined,
    heat: heat || undefined,
    whole: whole || undefined,
  });
  const query = new URLSearchParams(
    parts.flatMap(([key, value]) => (value === undefined ? [] : [[key, String(value)]])),
  );
  return `#${String(query).replaceAll('%2C', ',')}`;
}

/** Any text gives a view. Its numbers are brought within the file when it is drawn. */
export function viewOf(address: string): View {
  const query = new URLSearchParams(address.slice(1));
  const text = (key: string): string | undefined => query.get(key) ?? undefined;
  const numbers = (key: string): number[] | undefined =>
    text(key)
      ?.split(',')
      .map((part) => Number(part) || 0);
  return {
    file: text('file'),
    item: numbers('item')?.[0],
    name: query.has('overview') ? null : text('name'),
    filter: text('filter'),
    member: numbers('member')?.[0],
    at: numbers('at'),
    zoom: numbers('zoom')?.[0],
    corner: numbers('corner'),
    heat: query.has('heat'),
    whole: query.has('whole'),
  };
}

/** Browsers refuse a page that rewrites its address many times a second. */
const ADDRESS_MS = 350;

/** Keeps the address in step with the latest view. `step` makes a place that Back returns to, and `update` does not. */
export function addressKeeper(history: Pick<History, 'pushState' | 'replaceState'>, latest: () => View) {
  let [isResting, isOwed] = [false, false];
  const write = (method: keyof typeof history, view: View): void => {
    try {
      history[method](null, '', addressOf(view));
    } catch {
      // Safari throws when a held key steps too fast. A later update writes the address.
    }
  };
  const update = (): void => {
    isOwed = isResting;
    if (isResting) return;
    isResting = true;
    write('replaceState', latest());
    setTimeout(() => {
      isResting = false;
      if (isOwed) update();
    }, ADDRESS_MS);
  };
  const step = (from: View, to: View): void => {
    write('replaceState', from);
    write('pushState', to);
  };
  return { update, step };
}
