import type { Pixels } from './protocol.js';

type Child = Node | string | false | undefined;

/** Strings become text nodes, so nothing from a file is ever parsed as markup. */
export function element<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  className: string,
  ...children: Child[]
): HTMLElementTagNameMap[K] {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.filter((child) => child !== false && child !== undefined));
  return node;
}

/** A button whose `title` is its tooltip, and its name for a screen reader. */
export function button(text: string, onClick: () => void, title?: string): HTMLButtonElement {
  const node = Object.assign(element('button', '', text), { type: 'button', onclick: onClick });
  return title ? Object.assign(node, { title, ariaLabel: title }) : node;
}

/** Unlike `disabled`, this lets a button keep the focus when it reaches the end of its range. */
export function enable(node: HTMLElement, isEnabled: boolean): void {
  node.ariaDisabled = String(!isEnabled);
}

/** Makes `parts` the children, and leaves them alone if they already are, since a moved node loses the focus. */
export function fill(parent: HTMLElement, parts: readonly Node[]): void {
  const isSame = parent.childNodes.length === parts.length && parts.every((part, i) => parent.childNodes[i] === part);
  if (!isSame) parent.replaceChildren(...parts);
}

/** Draws pixels on a canvas, which takes their size. */
export function paint(canvas: HTMLCanvasElement, { width, height, rgba }: Pixels): HTMLCanvasElement {
  Object.assign(canvas, { width, height });
  canvas.getContext('2d')?.putImageData(new ImageData(rgba, width, height), 0, 0);
  return canvas;
}

/** However long and thin a picture is, it is drawn no thinner than this ratio. */
const MAX_ASPECT = 5;

/** Gives a node the proportions of a picture, and at most this height. */
export function fit<T extends HTMLElement>(node: T, width: number, height: number, maxHeight: number): T {
  const aspect = Math.min(Math.max(width / height, 1 / MAX_ASPECT), MAX_ASPECT);
  Object.assign(node.style, { width: `${maxHeight * aspect}px`, aspectRatio: String(aspect) });
  return node;
}
