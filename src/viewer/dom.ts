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

export function pairList(pairs: readonly (readonly [string, string])[]): HTMLElement {
  return element('dl', '', ...pairs.flatMap(([name, text]) => [element('dt', '', name), element('dd', '', text)]));
}

/** However long and thin a picture is, it is drawn no thinner than this ratio. */
const MAX_ASPECT = 5;

export function canvasOf({ width, height, rgba }: Pixels, maxHeight: number): HTMLCanvasElement {
  const canvas = Object.assign(element('canvas', height < maxHeight ? 'picture coarse' : 'picture'), { width, height });
  canvas.getContext('2d')?.putImageData(new ImageData(rgba, width, height), 0, 0);
  const aspect = Math.min(Math.max(width / height, 1 / MAX_ASPECT), MAX_ASPECT);
  canvas.style.width = `${maxHeight * aspect}px`;
  canvas.style.aspectRatio = String(aspect);
  return canvas;
}
