// The picture of a tensor, which can be zoomed, panned and picked from with a pointer or with keys.
import type { Box, Layout } from '../files/plane.js';
import { button, element, enable, fit, paint } from './dom.js';
import { boxOf, cellOf, contains, within, zoomCount, zoomed } from './geometry.js';
import type { Choice, Picture, TensorView } from './protocol.js';

/** How the parts of the tensor's panel read and change the choice. It is always the latest, also during a redraw. */
export interface Controls {
  choice(): Choice;
  choose(change: Choice): void;
  /** Chooses the element at a row and a column, and pans to it if it is out of sight. */
  moveTo(row: number, column: number): void;
}

const HEIGHT = 320;
/** A matrix with few rows gets a lower picture, down to this. */
const LEAST_HEIGHT = 72;
const ROW_HEIGHT = 36;
/** A pointer that moves fewer pixels than this has clicked. */
const DRAG_PIXELS = 4;
/** How far a wheel turns for one step of zoom. */
const WHEEL_STEP = 50;
const ARROWS: Record<string, number[]> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
};
const ZOOM_KEYS: Record<string, number> = { '+': 1, '=': 1, '-': -1, '0': Number.NEGATIVE_INFINITY };
const HELP = 'Arrows choose a value, Shift with arrows pans, + and - zoom, and 0 shows all.';

const percent = (share: number): string => `${100 * share}%`;

/** Lays a node over the part of `outer` that `inner` is. */
function place(node: HTMLElement, inner: Box, outer: Box): void {
  Object.assign(node.style, {
    top: percent((inner.top - outer.top) / outer.height),
    left: percent((inner.left - outer.left) / outer.width),
    height: percent(inner.height / outer.height),
    width: percent(inner.width / outer.width),
  });
}

function legendOf({ ramp, kinds }: Picture): (Node | string)[] {
  const keys = kinds.map((kind) => element('span', 'key', element('span', `swatch ${kind}`), kind));
  if (!ramp) return keys;
  const colours = element('span', 'ramp');
  colours.style.background = `linear-gradient(to right, ${ramp.colours.join(',')})`;
  return [element('span', 'key', ramp.low, colours, ramp.high), ...keys];
}

/** It lasts from one drawing to the next, and so keeps the focus and any drag. */
export class Stage {
  readonly #controls: Controls;
  readonly #canvas = element('canvas', 'picture');
  readonly #layer = element('div', 'layer');
  readonly #cursor = element('div', 'cursor');
  readonly #frame = element('div', 'stage', this.#layer, this.#cursor);
  readonly #legend = element('div', 'legend mono quiet');
  readonly #caption = element('p', 'caption quiet');
  readonly #out = button('−', () => this.#zoom(-1), 'Zoom out');
  readonly #in = button('+', () => this.#zoom(1), 'Zoom in');
  readonly #all = button('All', () => this.#zoom(Number.NEGATIVE_INFINITY), 'Show all');
  readonly node = element(
    'section',
    '',
    this.#frame,
    element('div', 'bar under', this.#legend, element('div', 'buttons', this.#out, this.#in, this.#all)),
    this.#caption,
    element('p', 'help quiet', HELP),
  );
  #shown: { layout: Layout; box: Box } | undefined;
  #drag: { x: number; y: number; box: Box; hasMoved: boolean } | undefined;
  #turned = 0;

  constructor(controls: Controls) {
    this.#controls = controls;
    Object.assign(this.#frame, { tabIndex: 0, role: 'application', ariaLabel: `Picture. ${HELP}` });
    this.#frame.title = 'Click to choose a value. Then scroll to zoom, and drag to pan.';
    this.#frame.onkeydown = (event) => this.#onKey(event);
    this.#frame.onpointerdown = (event) => this.#onPress(event);
    this.#frame.onpointermove = (event) => this.#onMove(event);
    this.#frame.onpointerup = (event) => this.#onRelease(event);
    this.#frame.onpointercancel = () => (this.#drag = undefined);
    this.#frame.ondblclick = (event) => this.#zoom(1, this.#pointOf(event));
    this.#frame.addEventListener('wheel', (event) => this.#onWheel(event), { passive: false });
  }

  show({ layout }: TensorView, picture: Picture): void {
    this.#shown = { layout, box: picture.box };
    const rings = picture.marks.map(({ kind, x, y }) => {
      const ring = element('span', `ring ${kind}`);
      Object.assign(ring.style, { left: percent(x), top: percent(y) });
      return ring;
    });
    this.#layer.replaceChildren(paint(this.#canvas, picture), ...rings);
    this.#frame.removeAttribute('style');
    if (layout.channelAxis >= 0) fit(this.#frame, layout.columns, layout.rows, HEIGHT);
    else this.#frame.style.height = `${Math.min(Math.max(layout.rows * ROW_HEIGHT, LEAST_HEIGHT), HEIGHT)}px`;
    this.#canvas.classList.toggle(
      'coarse',
      !picture.ramp ? picture.height < HEIGHT : picture.width <= this.#frame.clientWidth,
    );
    this.#legend.replaceChildren(...legendOf(picture));
    this.#caption.textContent = picture.caption;
    this.preview();
  }

  /** Moves and scales the last picture to the latest choice, until the worker has drawn that. */
  preview(): void {
    if (!this.#shown) return;
    const { layout, box } = this.#shown;
    const choice = this.#controls.choice();
    const wanted = boxOf(layout, choice);
    const [top, left] = cellOf(layout, choice.at);
    place(this.#layer, box, wanted);
    place(this.#cursor, { top, left, width: 1, height: 1 }, wanted);
    const { zoom = 0 } = choice;
    this.#frame.classList.toggle('zoomed', zoom > 0);
    for (const node of [this.#out, this.#all]) enable(node, zoom > 0);
    enable(this.#in, zoom < zoomCount(layout) - 1);
  }

  /** A pointer's place as shares of the height and the width. */
  #pointOf({ clientX, clientY }: MouseEvent): number[] {
    const { top, left, width, height } = this.#frame.getBoundingClientRect();
    return [(clientY - top) / height, (clientX - left) / width];
  }

  /** Without a point, it zooms on the chosen element, or on the middle if that is out of sight. */
  #zoom(steps: number, point?: number[]): void {
    if (!this.#shown) return;
    const { layout } = this.#shown;
    const choice = this.#controls.choice();
    const change = zoomed(layout, choice, steps, point ?? [0.5, 0.5]);
    const isOnChosen = !point && contains(boxOf(layout, choice), cellOf(layout, choice.at));
    if (change.zoom !== choice.zoom) this.#controls.choose(isOnChosen ? { ...change, corner: undefined } : change);
  }

  #onKey(event: KeyboardEvent): void {
    const { key, shiftKey } = event;
    if (!this.#shown || event.altKey || event.ctrlKey || event.metaKey || !(key in ARROWS || key in ZOOM_KEYS)) return;
    event.preventDefault();
    const { layout } = this.#shown;
    const choice = this.#controls.choice();
    const [down, right] = ARROWS[key] ?? [];
    const [row, column] = cellOf(layout, choice.at);
    const { top, left, width, height } = boxOf(layout, choice);
    if (key in ZOOM_KEYS) this.#zoom(ZOOM_KEYS[key]);
    else if (!shiftKey) this.#controls.moveTo(row + down, column + right);
    else this.#controls.choose({ corner: [top + down * Math.ceil(height / 4), left + right * Math.ceil(width / 4)] });
  }

  #onPress({ button: pressed, clientX, clientY, pointerId }: PointerEvent): void {
    if (pressed !== 0 || !this.#shown) return;
    this.#frame.setPointerCapture(pointerId);
    this.#drag = { x: clientX, y: clientY, box: boxOf(this.#shown.layout, this.#controls.choice()), hasMoved: false };
  }

  #onMove({ clientX, clientY }: PointerEvent): void {
    const drag = this.#drag;
    if (!drag) return;
    drag.hasMoved ||= Math.hypot(clientX - drag.x, clientY - drag.y) >= DRAG_PIXELS;
    if (!drag.hasMoved || !this.#controls.choice().zoom) return;
    const { top, left, width, height } = drag.box;
    const { clientWidth, clientHeight } = this.#frame;
    const corner = [
      top - ((clientY - drag.y) * height) / clientHeight,
      left - ((clientX - drag.x) * width) / clientWidth,
    ];
    this.#controls.choose({ corner: corner.map(Math.round) });
  }

  #onRelease(event: PointerEvent): void {
    const drag = this.#drag;
    this.#drag = undefined;
    if (!drag || drag.hasMoved) return;
    const { top, left, width, height } = drag.box;
    const [y, x] = this.#pointOf(event);
    this.#controls.moveTo(top + within(y * height, height), left + within(x * width, width));
  }

  /** The wheel scrolls the page until the picture has the focus. A pinch comes as a wheel with Ctrl. */
  #onWheel(event: WheelEvent): void {
    if (!event.ctrlKey && document.activeElement !== this.#frame) return;
    event.preventDefault();
    this.#turned += event.deltaY;
    if (Math.abs(this.#turned) < WHEEL_STEP) return;
    this.#zoom(-Math.sign(this.#turned), this.#pointOf(event));
    this.#turned = 0;
  }
}
