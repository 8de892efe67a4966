// The live traffic rows as an SVG: a panel of bars for each kind of message, each on a linear scale of its own.
import { figure } from './measure.mjs';

const PANEL = { width: 400, height: 134, label: 104, bars: 210, row: 22 };
const TOP = 44;
const OWN_COLOUR = '#1f6feb';
const PEER_COLOUR = '#6e7781';
const CONTENDERS = ['tensorwire', 'msgpackr', 'cbor-x', 'v8.serialize'];

const text = (x, y, content, attributes = '') =>
  `<text x="${x}" y="${y}" ${attributes}>${content.replaceAll('&', '&amp;').replaceAll('<', '&lt;')}</text>`;

function panel({ name, micros }, place) {
  const bars = CONTENDERS.map((who) => [who, micros[who]]).toSorted(([, a], [, b]) => a - b);
  const longest = bars.at(-1)[1];
  const rows = bars.map(([who, time], i) => {
    const y = 30 + i * PANEL.row;
    const width = Math.max(1, Math.round((time / longest) * PANEL.bars));
    const weight = who === 'tensorwire' ? 'font-weight="bold"' : '';
    return [
      text(PANEL.label - 8, y + 12, who, `text-anchor="end" ${weight}`),
      `<rect x="${PANEL.label}" y="${y}" width="${width}" height="16" fill="${who === 'tensorwire' ? OWN_COLOUR : PEER_COLOUR}"/>`,
      text(PANEL.label + width + 6, y + 12, `${figure(time)} µs`, weight),
    ].join('');
  });
  const title = text(PANEL.label, 18, name.split(': ').at(-1), 'font-weight="bold" font-size="14"');
  const corner = `${(place % 2) * PANEL.width} ${TOP + Math.floor(place / 2) * PANEL.height}`;
  return `<g transform="translate(${corner})">\n${[title, ...rows].join('\n')}\n</g>`;
}

export function drawChart(rows, machine) {
  const [width, height] = [PANEL.width * 2, TOP + Math.ceil(rows.length / 2) * PANEL.height];
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" font-family="sans-serif" font-size="12" fill="#1f2328">
<rect width="100%" height="100%" fill="#fff"/>
${text(16, 26, 'Encode and decode one message; shorter is faster', 'font-size="16" font-weight="bold"')}
${text(width - 16, 26, machine, `text-anchor="end" fill="${PEER_COLOUR}"`)}
${rows.map(panel).join('\n')}
</svg>
`;
}
