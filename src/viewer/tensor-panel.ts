// All that is shown of a tensor. Its controls last from one drawing to the next, so they keep the focus and what is typed.
import { element, fill } from './dom.js';
import { boxOf, cellOf, contains, within } from './geometry.js';
import type { Choice, FieldView, TensorView } from './protocol.js';
import { type Controls, Stage } from './stage.js';
import { type Stepper, stepper } from './stepper.js';
import { type Jump, offerParts, summaryParts } from './summary-part.js';
import { valuesPart } from './values-part.js';

export interface TensorPanel {
  /** Puts the panel in `parent` and draws it. */
  show(parent: HTMLElement, field: FieldView, view: TensorView): void;
}

/** Makes the one panel of the page. */
export function tensorPanel(choice: () => Choice, change: (change: Choice) => void, jump: Jump): TensorPanel {
  let shown: TensorView;
  let summaryText = '';

  function choose(changed: Choice): void {
    change(changed);
    stage.preview();
  }

  /** Changes the chosen element's place on some axes. */
  function moveOn(places: Map<number, number>): void {
    const now = choice();
    const at = shown.shape.map((length, axis) => within(places.get(axis) ?? now.at?.[axis], length));
    const { layout } = shown;
    const box = boxOf(layout, now);
    const hasMoved = places.has(layout.rowAxis) || places.has(layout.columnAxis);
    choose({ at, corner: hasMoved && !contains(box, cellOf(layout, at)) ? undefined : [box.top, box.left] });
  }

  const moveTo: Controls['moveTo'] = (row, column) =>
    moveOn(
      new Map([
        [shown.layout.rowAxis, row],
        [shown.layout.columnAxis, column],
      ]),
    );
  const axisStepper = (axis: () => number, hasButtons: boolean): Stepper =>
    stepper((index) => moveOn(new Map([[axis(), index]])), hasButtons);

  const stage = new Stage({ choice, choose, moveTo });
  const member = stepper((index) => change({ member: index }), true);
  const leading: Stepper[] = [];
  const [row, column, channel] = (['rowAxis', 'columnAxis', 'channelAxis'] as const).map((axis) =>
    axisStepper(() => shown.layout[axis], false),
  );
  const mode = element('select', '', element('option', '', 'Image'), element('option', '', 'Heat map'));
  Object.assign(mode, { ariaLabel: 'Show as', onchange: () => change({ heat: mode.selectedIndex === 1 }) });
  const [title, type] = [element('h2', ''), element('span', 'mono quiet spread')];
  const [steppers, summary] = [element('div', 'bar steppers'), element('section', 'summary')];
  const values = valuesPart([row.node, column.node, channel.node], moveTo);
  const heading = element('div', 'bar', title, type, steppers, mode);
  const columns = element('div', 'columns', stage.node, summary);
  const nothing = element('p', 'quiet', 'This tensor has no elements.');

  function showSteppers(
    { tensorCount }: FieldView,
    { shape, layout, choice: { at, member: place } }: TensorView,
  ): void {
    const isImage = layout.channelAxis >= 0;
    const count = Math.max(shape.length - (isImage ? 3 : 2), 0);
    member.set('member', place, tensorCount);
    for (let axis = 0; axis < count; axis++) {
      leading[axis] ??= axisStepper(() => axis, true);
      leading[axis].set(isImage && axis === count - 1 ? 'image' : `axis ${axis}`, at[axis], shape[axis]);
    }
    fill(
      steppers,
      [member, ...leading.slice(0, count)].map(({ node }) => node),
    );
    const [y, x] = cellOf(layout, at);
    row.set('row', y, layout.rows);
    column.set(shape.length === 1 ? 'index' : 'column', x, layout.columns);
    channel.set('channel', at[layout.channelAxis] ?? 0, shape[layout.channelAxis] ?? 1);
  }

  return {
    show(parent, field, view) {
      shown = view;
      const {
        picture,
        table,
        layout,
        choice: { at, heat },
      } = view;
      title.textContent = field.name;
      type.textContent = view.type;
      Object.assign(mode, { hidden: layout.channelAxis < 0, selectedIndex: heat ? 1 : 0 });
      showSteppers(field, view);
      fill(parent, picture ? [heading, columns, values.node] : [heading, nothing]);
      if (!picture || !table) return;
      stage.show(view, picture);
      values.show(table, at, cellOf(layout, at));
      const text = JSON.stringify(view.summary ?? view.size);
      if (text === summaryText) return;
      summaryText = text;
      const readAll = (): void => change({ whole: true, zoom: undefined });
      summary.replaceChildren(...(view.summary ? summaryParts(view.summary, jump) : offerParts(view.size, readAll)));
    },
  };
}
