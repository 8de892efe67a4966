// The histogram and the statistics of a tensor, with the buttons that jump to what they count.

import type { Target } from '../files/survey.js';
import { button, element } from './dom.js';
import type { Summary } from './protocol.js';

export type Jump = (target: Target, step: 1 | -1) => void;

function figureRow({ name, text, target }: Summary['figures'][number], jump: Jump): HTMLElement[] {
  const buttons = target && [
    button('‹', () => jump(target, -1), `Previous ${target}`),
    button('Find ›', () => jump(target, 1), `Find next ${target}`),
  ];
  const isBad = target === 'NaN' || target === 'infinity';
  return [
    element('dt', '', name, isBad && element('span', `swatch ${target}`)),
    element(
      'dd',
      '',
      element('span', isBad ? 'mono bad' : 'mono', text),
      buttons && element('span', 'buttons', ...buttons),
    ),
  ];
}

/** The parts that show a summary. */
export function summaryParts({ title, low, high, bins, figures }: Summary, jump: Jump): HTMLElement[] {
  const tallest = Math.max(1, ...bins.map(({ count }) => count));
  const bars = bins.map(({ count, label }) => {
    const bar = Object.assign(element('div', ''), { title: label });
    bar.style.height = count > 0 ? `max(2px, ${(100 * count) / tallest}%)` : '0';
    return bar;
  });
  return [
    element('h3', '', title),
    element('div', 'histogram', ...bars),
    element('div', 'bar mono quiet', element('span', 'spread', low), high),
    element('dl', 'figures', ...figures.flatMap((figure) => figureRow(figure, jump))),
  ];
}

/** What stands in for the summary of a tensor that has not been read through. */
export function offerParts(size: string, onAccept: () => void): HTMLElement[] {
  return [
    element('h3', '', 'Statistics'),
    element(
      'p',
      '',
      'Only the part in the picture has been read. Read it all for its histogram, and to find its NaNs, infinities and extremes.',
    ),
    button(`Read all ${size}`, onAccept),
  ];
}
