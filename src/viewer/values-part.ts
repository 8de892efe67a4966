// The chosen value and the table around it, with all their digits.
import { button, element } from './dom.js';
import type { ValueTable } from './protocol.js';

const SAID_MS = 1500;

function copyButton(label: string, text: () => string): HTMLElement {
  const node = button(label, async () => {
    // The clipboard is missing or refuses in some settings, and the text can still be selected.
    node.textContent = await Promise.resolve()
      .then(() => navigator.clipboard.writeText(text()))
      .then(
        () => 'Copied',
        () => 'Not allowed; select the text',
      );
    setTimeout(() => (node.textContent = label), SAID_MS);
  });
  return node;
}

/** `inputs` go in its heading. `onPick` is told the row and the column of a cell that is clicked. */
export function valuesPart(inputs: HTMLElement[], onPick: (row: number, column: number) => void) {
  let shown: ValueTable | undefined;
  const [index, value] = [element('span', 'quiet'), element('strong', '')];
  const table = element('table', '');
  const asText = (): string => shown?.cells.map((line) => line.join('\t')).join('\n') ?? '';
  const copiers = [copyButton('Copy value', () => shown?.chosen ?? ''), copyButton('Copy table', asText)];
  const node = element(
    'section',
    '',
    element('div', 'bar', element('output', 'spread', index, value), ...inputs, element('div', 'buttons', ...copiers)),
    Object.assign(element('div', 'values', table), { tabIndex: 0, role: 'region', ariaLabel: 'Values' }),
  );

  function show(values: ValueTable, at: readonly number[], [row, column]: readonly number[]): void {
    const { top, left, cells, chosen } = values;
    index.textContent = `[${at.join(', ')}] = `;
    value.textContent = chosen;
    // The cells stay if they are the same, and with them any text that is selected.
    if (
      shown?.top !== top ||
      shown.left !== left ||
      String(shown.cells) !== String(cells) ||
      shown.cells.length !== cells.length
    ) {
      const heads = cells[0].map((_, x) => element('th', '', String(left + x)));
      const rows = cells.map((line, y) => {
        const parts = line.map((text, x) =>
          Object.assign(element('td', /NaN|Infinity/.test(text) ? 'bad' : '', text), {
            onclick: () => onPick(top + y, left + x),
          }),
        );
        return element('tr', '', element('th', '', String(top + y)), ...parts);
      });
      table.replaceChildren(element('tr', '', element('th', ''), ...heads), ...rows);
    }
    shown = values;
    table.querySelector('.chosen')?.classList.remove('chosen');
    const cell = table.rows[row - top + 1].cells[column - left + 1];
    cell.classList.add('chosen');
    const scroller = table.parentElement as HTMLElement;
    scroller.scrollLeft = Math.min(
      Math.max(scroller.scrollLeft, cell.offsetLeft + cell.offsetWidth - scroller.clientWidth),
      cell.offsetLeft,
    );
  }
  return { node, show };
}
