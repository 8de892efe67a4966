import { canvasOf, element, pairList } from './dom.js';
import type { Calls, Choice, FieldView, FileView, ItemView, Pixels } from './protocol.js';
import { tensorPanel } from './tensor-panel.js';

const MAX_LISTED = 500;
const CARD_HEIGHT = 300;

const byId = <T = HTMLElement>(id: string): T => document.getElementById(id) as T;
const [indexInput, filter, picker] = ['index', 'filter', 'picker'].map(byId<HTMLInputElement>);

let file: FileView | undefined;
let item: ItemView | undefined;
let index = 0;
/** By name, so that it holds from one batch to the next. null is the overview, and undefined is no choice yet. */
let chosenName: string | null | undefined;
let choice: Choice = {};

const worker = new Worker('worker.js', { type: 'module' });

function call<K extends keyof Calls>(method: K, ...args: Parameters<Calls[K]>): Promise<Awaited<ReturnType<Calls[K]>>> {
  return new Promise((resolve, reject) => {
    worker.onmessage = ({ data }) => ('error' in data ? reject(new Error(data.error)) : resolve(data.result));
    worker.onerror = () => reject(new Error('The decoder did not start. Is "tensorwire view" still running?'));
    worker.postMessage({ method, args });
  });
}

let queue = Promise.resolve();
let waiting = 0;

/** Runs one action at a time, so that each answer of the worker belongs to the latest call. */
function act(action: () => Promise<void>): void {
  waiting++;
  document.body.ariaBusy = 'true';
  queue = queue
    .then(action)
    .catch((error: Error) => show(Object.assign(element('p', 'error', error.message), { role: 'alert' })))
    .then(() => {
      document.body.ariaBusy = String(--waiting > 0);
    });
}

function show(...parts: HTMLElement[]): void {
  const focused = document.activeElement?.id;
  byId('detail').replaceChildren(...parts);
  if (focused) document.getElementById(focused)?.focus();
}

function card(title: string, pixels: Pixels): HTMLElement {
  const heading = element('h3', '', `${title} · ${pixels.width} × ${pixels.height}`);
  return element('section', '', heading, canvasOf(pixels, CARD_HEIGHT));
}

function overview({ key, fields, meta, overlay }: ItemView): HTMLElement[] {
  const cards = fields.flatMap(({ name, image }) => (image ? [card(name, image)] : []));
  if (overlay) cards.push(card('mask over image', overlay));
  const rest = fields.filter(({ image }) => !image).slice(0, MAX_LISTED);
  return [
    element('h2', '', key === undefined ? 'Overview' : `Record ${key}`),
    ...(cards.length > 0 ? [element('div', 'cards', ...cards)] : []),
    fields.length > 0 ? pairList(rest.map(({ name, text, type }) => [name, text ?? type])) : element('p', '', 'Empty.'),
    ...(meta === undefined ? [] : [element('section', '', element('h3', '', 'meta'), element('pre', '', meta))]),
  ];
}

function valuePanel({ name, type, image, text }: FieldView): HTMLElement[] {
  const bar = element('div', 'bar', element('h2', '', name), element('span', 'mono quiet', type));
  return [bar, image ? canvasOf(image, 2 * CARD_HEIGHT) : element('pre', '', text)];
}

function listFields(): void {
  const entry = (name: string | null, type?: string): HTMLElement => {
    const label = [element('span', '', name ?? 'Overview'), type && element('span', 'mono quiet', type)];
    const button = element('button', '', ...label);
    button.ariaCurrent = String(name === chosenName);
    button.onclick = () =>
      act(() => {
        chosenName = name;
        choice = {};
        for (const other of byId('fields').children) other.ariaCurrent = String(other === button);
        return showChosen();
      });
    return button;
  };
  const matching = item?.fields.filter(({ name }) => name.toLowerCase().includes(filter.value.toLowerCase())) ?? [];
  const hidden = matching.length - MAX_LISTED;
  byId('fields').replaceChildren(
    ...(item ? [entry(null)] : []),
    ...matching.slice(0, MAX_LISTED).map(({ name, type }) => entry(name, type)),
    ...(hidden > 0 ? [element('p', 'quiet', `${hidden} more; use the filter`)] : []),
  );
}

async function showChosen(): Promise<void> {
  if (!item) return;
  const place = item.fields.findIndex(({ name }) => name === chosenName);
  const field = item.fields[place];
  if (!field) return show(...overview(item));
  if (field.image || field.tensorCount === 0) return show(...valuePanel(field));
  const view = await call('tensor', place, choice);
  const choose = (change: Choice): void =>
    act(() => {
      choice = { ...view.choice, ...change };
      return showChosen();
    });
  show(...tensorPanel(field, view, choose));
}

async function goTo(wanted: number): Promise<void> {
  if (!file || file.count === 0) return;
  index = Math.min(Math.max(Math.trunc(wanted) || 0, 0), file.count - 1);
  indexInput.value = String(index);
  byId<HTMLButtonElement>('previous').disabled = index === 0;
  byId<HTMLButtonElement>('next').disabled = index === file.count - 1;
  item = undefined;
  try {
    item = await call('item', index);
    const first = item.fields.some(({ image }) => image) ? undefined : item.fields.find((field) => field.tensorCount);
    if (chosenName === undefined) chosenName = first?.name ?? null;
  } finally {
    listFields();
  }
  await showChosen();
}

async function open(dropped?: File): Promise<void> {
  [file, item, chosenName, choice, filter.value] = [undefined, undefined, undefined, {}, ''];
  byId('name').textContent = dropped?.name ?? 'tensorwire';
  byId('summary').textContent = '';
  byId('stepper').hidden = true;
  listFields();
  file = await call('open', dropped);
  document.title = `${file.name} · tensorwire`;
  byId('name').textContent = file.name;
  byId('summary').textContent = file.summary;
  byId('unit').textContent = file.unit ?? '';
  byId('last').textContent = `0–${file.count - 1}`;
  byId('stepper').hidden = file.count < 2;
  if (file.count === 0) show(element('p', 'quiet', 'This file holds nothing.'));
  await goTo(0);
}

function openFirst(files: FileList | null | undefined): void {
  const first = files?.[0];
  if (first) act(() => open(first));
}

const step = (by: number): void => act(() => goTo(index + by));

byId('previous').onclick = () => step(-1);
byId('next').onclick = () => step(1);
byId('open').onclick = () => picker.click();
picker.onchange = () => openFirst(picker.files);
filter.oninput = listFields;
indexInput.onchange = () => {
  const wanted = indexInput.valueAsNumber;
  act(() => goTo(wanted));
};
document.onkeydown = ({ key, target, altKey, repeat }) => {
  // A held key would otherwise queue steps faster than they are drawn.
  if (altKey || (repeat && waiting > 0) || (target as Element).matches('input, select')) return;
  if (key === 'ArrowLeft' || key === 'ArrowRight') step(key === 'ArrowLeft' ? -1 : 1);
};
for (const type of ['dragover', 'dragleave', 'drop'] as const) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle('dropping', type === 'dragover');
    if (type === 'drop') openFirst(event.dataTransfer?.files);
  });
}

act(open);
