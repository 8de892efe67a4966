// The page draws one View. Every control changes that at once, and the drawing catches up with the latest.

import type { Target } from '../files/survey.js';
import { addressKeeper, type View, viewOf } from './address.js';
import { button, element, fill } from './dom.js';
import { fieldList, type Listed, listedOf, sortedByName } from './field-list.js';
import { within } from './geometry.js';
import { overviewParts, valueParts } from './overview.js';
import type { Failure, FieldView, FileView, ItemView } from './protocol.js';
import { stepper } from './stepper.js';
import { tensorPanel } from './tensor-panel.js';
import { failureText, folderText, forgottenText, noticeOf, type Trouble, troubleWith } from './trouble.js';
import { startWorker } from './worker-client.js';

const WATCH_MS = 1000;

const byId = <T = HTMLElement>(id: string): T => document.getElementById(id) as T;
const [filter, picker] = ['filter', 'picker'].map(byId<HTMLInputElement>);
const [detail, notice, progress] = [byId('detail'), byId('notice'), byId<HTMLProgressElement>('progress')];

let view = viewOf(location.hash);
/** Files that were dropped or picked, by name, so that Back finds them. */
const ownFiles = new Map<string, File>();
let opened: (FileView & { own: File | undefined }) | undefined;
let loaded: (ItemView & { index: number; sorted: FieldView[] }) | undefined;
let listed: (Listed & { of: ItemView; filter: string | undefined }) | undefined;
let trouble: Trouble | undefined;
let [isDrawing, isBehind, jumpCount, changeCount] = [false, false, 0, 0];
let jumps = Promise.resolve();

const address = addressKeeper(history, () => view);
const call = startWorker((share) => (progress.value = share));
const items = stepper((item) => change({ item }, 'step'), true);
const panel = tensorPanel(() => view, change, jump);
const listFields = fieldList(byId('fields'), (name) => {
  if (name !== view.name) go({ file: view.file, item: view.item, filter: view.filter, name }, 'step');
});

/** Shows another view. Back undoes a `step`; smaller changes only bring the address up to date. */
function show(next: View, kind?: 'step'): void {
  if (kind) address.step(view, next);
  view = next;
  void catchUp();
}

/** The same, and ends the reading and the jumps that were for the last view. */
function go(next: View, kind?: 'step'): void {
  changeCount++;
  call('cancel').catch(() => {});
  show(next, kind);
}

function change(changed: View, kind?: 'step'): void {
  go({ ...view, ...changed }, kind);
}

function showBusy(): void {
  const isBusy = isDrawing || jumpCount > 0;
  document.body.ariaBusy = String(isBusy);
  if (!isBusy) progress.removeAttribute('value');
}

/** Jumps take turns, so that each starts where the last one ended. Any other change drops those that wait. */
function jump(target: Target, step: 1 | -1): void {
  const asked = changeCount;
  jumpCount++;
  showBusy();
  jumps = jumps
    .then(async () => {
      const found = asked === changeCount && (await call('find', target, view, step));
      if (!found || asked !== changeCount) return;
      show({ ...view, member: found.member, at: found.index, corner: undefined }, 'step');
    })
    .catch((failure) => (asked === changeCount ? explain(failure) : undefined))
    .then(() => {
      jumpCount--;
      showBusy();
    });
}

function showNotice(text?: string, cure?: HTMLElement): void {
  notice.replaceChildren(...(text ? [element('p', '', element('span', 'spread', text), cure)] : []));
}

const pick = (): void => picker.click();

function reload(): void {
  opened = undefined;
  go(view);
}

async function watch(): Promise<void> {
  const asked = opened;
  if (!asked && view.file !== undefined) return;
  const found = await troubleWith(asked?.own ?? asked?.version);
  if (asked !== opened || found === trouble) return;
  trouble = found;
  const [text, cure] = found ? noticeOf(found, !asked?.own) : [];
  showNotice(text, cure ? button(cure, asked?.own ? pick : reload) : undefined);
  document.body.classList.toggle('stale', found === 'changed');
}

/** A read fails in many ways when the file has changed or the server has gone, and then the notice says it all. */
async function explain(failure: Failure): Promise<void> {
  await watch();
  const retry = !opened && (view.file === undefined ? button('Try again', reload) : button('Open it again', pick));
  const error = element('p', 'error', element('span', 'spread', failureText(failure)), retry);
  fill(detail, trouble ? [] : [Object.assign(error, { role: 'alert' })]);
}

function showHeader(): void {
  const name = opened?.name ?? view.file;
  document.title = name ? `${name} · tensorwire` : 'tensorwire';
  byId('name').textContent = name ?? 'tensorwire';
  byId('summary').textContent = opened?.summary ?? '';
  items.set(opened?.unit ?? '', within(view.item, opened?.count ?? 0), opened?.count ?? 0);
  if (filter.value !== (view.filter ?? '')) filter.value = view.filter ?? '';
  if (listed?.of !== loaded || listed?.filter !== view.filter) {
    listed = loaded && { ...listedOf(loaded.sorted, view.filter), of: loaded, filter: view.filter };
  }
  listFields(listed, loaded?.fields.find((field) => field.name === view.name)?.name ?? null);
}

/** Brings the worker to the view's file and item. It stops early if the view changes meanwhile. */
async function load(): Promise<void> {
  const own = view.file === undefined ? undefined : ownFiles.get(view.file);
  const isForgotten = view.file !== undefined && !own;
  if (!opened || opened.own !== own || isForgotten) {
    [opened, loaded, trouble] = [undefined, undefined, undefined];
    showNotice();
    document.body.classList.remove('stale');
    if (isForgotten) throw new Error(forgottenText(view.file ?? ''));
    opened = { ...(await call('open', own)), own };
  }
  const index = within(view.item, opened.count);
  if (isBehind || opened.count === 0 || loaded?.index === index) return;
  loaded = undefined;
  const item = await call('item', index);
  loaded = { ...item, index, sorted: sortedByName(item.fields) };
}

async function draw(): Promise<void> {
  try {
    await load();
    if (loaded && !isBehind && view.name === undefined) {
      const first = loaded.fields.some(({ image }) => image)
        ? undefined
        : loaded.fields.find((field) => field.tensorCount);
      view = { ...view, name: first?.name ?? null };
    }
  } finally {
    if (!isBehind) showHeader();
  }
  if (isBehind) return;
  if (!loaded || !listed) return fill(detail, [element('p', 'quiet', 'This file holds nothing.')]);
  const place = loaded.fields.findIndex(({ name }) => name === view.name);
  const field = loaded.fields[place];
  if (!field) return fill(detail, overviewParts(loaded, listed));
  if (field.image || field.tensorCount === 0) return fill(detail, valueParts(field));
  const shown = await call('tensor', place, view);
  if (isBehind) return;
  view = { ...view, ...shown.choice };
  panel.show(detail, field, shown);
}

/** Draws until the page shows the latest view. A drawing that has been overtaken is dropped, and so is its error. */
async function catchUp(): Promise<void> {
  isBehind = true;
  if (isDrawing) return;
  isDrawing = true;
  showBusy();
  while (isBehind) {
    isBehind = false;
    await draw().catch((failure) => (isBehind ? undefined : explain(failure)));
  }
  isDrawing = false;
  address.update();
  showBusy();
}

/** A file of the name that is open keeps the view, since it is likely a newer state of the same. */
function openOwn(file: File | undefined): void {
  if (!file) return;
  ownFiles.set(file.name, file);
  if (file.name === view.file) go(view);
  else go(file.name === opened?.name ? { ...view, file: file.name } : { file: file.name }, 'step');
}

function onDrop(transfer: DataTransfer | null): void {
  const entry = transfer?.items[0]?.webkitGetAsEntry();
  const close = (): void => {
    // If this notice hid another, the next watch brings that back.
    trouble = undefined;
    showNotice();
  };
  if (entry?.isDirectory) showNotice(folderText(entry.name), button('Close', close));
  else openOwn(transfer?.files[0]);
}

byId('open').before(items.node);
byId('open').onclick = pick;
picker.onchange = () => {
  openOwn(picker.files?.[0]);
  // Otherwise picking the same file again is no change.
  picker.value = '';
};
filter.oninput = () => change({ filter: filter.value });
window.onpopstate = () => go(viewOf(location.hash));
document.onkeydown = ({ key, target, altKey, ctrlKey, metaKey, shiftKey, repeat, defaultPrevented }) => {
  const isTaken =
    defaultPrevented ||
    altKey ||
    ctrlKey ||
    metaKey ||
    shiftKey ||
    (target as Element).matches('input, select, .values');
  // A held key would otherwise step faster than anything is drawn.
  if (isTaken || (repeat && isDrawing)) return;
  if (key === 'ArrowLeft' || key === 'ArrowRight') items.step(key === 'ArrowLeft' ? -1 : 1);
};
for (const type of ['dragover', 'dragleave', 'drop'] as const) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle('dropping', type === 'dragover');
    if (type === 'drop') onDrop(event.dataTransfer);
  });
}
setInterval(() => document.hidden || watch(), WATCH_MS);

void catchUp();
