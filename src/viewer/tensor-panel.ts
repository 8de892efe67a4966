import { canvasOf, element, pairList } from './dom.js';
import type { Choice, FieldView, TensorPicture } from './protocol.js';

type Choose = (change: Choice) => void;

const PICTURE_HEIGHT = 340;

/** An index below `length`; nothing where there is no choice. The id lets it keep the focus when the panel is redrawn. */
function indexInput(label: string, value: number, length: number, onChange: (value: number) => void): Node | false {
  const input = Object.assign(element('input', ''), { id: `at-${label}`, type: 'number', min: 0, max: length - 1 });
  input.value = String(value);
  input.onchange = () => onChange(input.valueAsNumber);
  return length > 1 && element('label', 'quiet', `${label} `, input);
}

function controls(field: FieldView, view: TensorPicture, choose: Choose): (Node | false)[] {
  const { member, indices, asImage } = view.choice;
  const mode = element('select', '', element('option', '', 'Image'), element('option', '', 'Heat map'));
  Object.assign(mode, { id: 'mode', ariaLabel: 'Show as', selectedIndex: asImage ? 0 : 1 });
  mode.onchange = () => choose({ asImage: mode.selectedIndex === 0, row: 0, column: 0 });
  return [
    indexInput('member', member, field.tensorCount, (value) => choose({ member: value })),
    ...view.leading.map((length, axis) =>
      indexInput(`axis ${axis}`, indices[axis], length, (value) =>
        choose({ indices: indices.map((index, place) => (place === axis ? value : index)) }),
      ),
    ),
    view.canBeImage && mode,
  ];
}

function picturePart(view: TensorPicture, choose: Choose): HTMLElement {
  const { picture, legend, rowCount, columnCount, choice, values } = view;
  if (!picture) return element('p', 'quiet', 'This tensor has no elements.');
  const { top, left, width, height } = picture;
  const canvas = canvasOf(picture, PICTURE_HEIGHT);
  // Outlines the cells that the table of values shows.
  const marker = element('div', 'marker');
  const percent = (part: number, whole: number): string => `${(100 * part) / whole}%`;
  Object.assign(marker.style, {
    top: percent(choice.row - top, height),
    left: percent(choice.column - left, width),
    height: percent(values.length, height),
    width: percent(values[0].length, width),
  });
  canvas.title = 'Click to see the values there';
  canvas.onclick = ({ offsetX, offsetY }) =>
    choose({
      row: top + Math.floor((offsetY / canvas.clientHeight) * height),
      column: left + Math.floor((offsetX / canvas.clientWidth) * width),
    });
  const ramp = element('span', 'ramp');
  if (legend) ramp.style.background = `linear-gradient(to right, ${legend.colours.join(',')})`;
  const nanKey = legend?.hasNaN ? [element('span', 'nan'), 'NaN'] : [];
  const part = `Rows ${top} to ${top + height - 1} and columns ${left} to ${left + width - 1}. Pick a row or column below to move.`;
  return element(
    'section',
    '',
    element('div', 'frame', canvas, marker),
    legend && element('div', 'legend mono quiet', legend.low, ramp, legend.high, ...nanKey),
    (height < rowCount || width < columnCount) && element('p', 'quiet', part),
  );
}

function statsPart({ histogram, stats }: TensorPicture): HTMLElement {
  const tallest = Math.max(1, ...histogram.bins.map(({ count }) => count));
  const bars = histogram.bins.map(({ count, label }) => {
    const bar = Object.assign(element('div', ''), { title: label });
    bar.style.height = count > 0 ? `max(1px, ${(100 * count) / tallest}%)` : '0';
    return bar;
  });
  return element(
    'section',
    '',
    element('h3', '', histogram.title),
    element('div', 'histogram', ...bars),
    element('div', 'bar mono quiet', element('span', 'spread', histogram.low), histogram.high),
    pairList(stats),
  );
}

function valuesPart({ values, choice, rowCount, columnCount }: TensorPicture, choose: Choose): HTMLElement {
  const heads = values[0].map((_, column) => element('th', '', String(choice.column + column)));
  const rows = values.map((cells, row) =>
    element('tr', '', element('th', '', String(choice.row + row)), ...cells.map((cell) => element('td', '', cell))),
  );
  const bar = element(
    'div',
    'bar',
    element('h3', 'spread', 'Values'),
    indexInput('row', choice.row, rowCount, (row) => choose({ row })),
    indexInput('column', choice.column, columnCount, (column) => choose({ column })),
  );
  const table = element('table', '', element('tr', '', element('th', ''), ...heads), ...rows);
  return element('section', '', bar, element('div', 'values', table));
}

export function tensorPanel(field: FieldView, view: TensorPicture, choose: Choose): HTMLElement[] {
  const title = [element('h2', '', field.name), element('span', 'mono quiet spread', view.type)];
  const bar = element('div', 'bar', ...title, ...controls(field, view, choose));
  if (!view.picture) return [bar, picturePart(view, choose)];
  return [bar, element('div', 'columns', picturePart(view, choose), statsPart(view)), valuesPart(view, choose)];
}
