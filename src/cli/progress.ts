import { formatBytes, formatCount, formatDuration } from '../files/text.js';
import type { Progress } from '../io/source.js';
import type { Io } from './io.js';

/** The total is unknown for a pipe. */
export type OnProgress = (progress: Progress<number | undefined>) => void;

const REDRAW_MS = 100;
const BAR_CELLS = 20;
const CLEAR_LINE = '\r\x1b[K';

/** `unit` is "bytes", or the plural of what is counted. */
export function progressLine({ done, total }: Progress<number | undefined>, unit: string, seconds: number): string {
  const amount = (count: number): string => (unit === 'bytes' ? formatBytes(count) : formatCount(Math.round(count)));
  const noun = unit === 'bytes' ? '' : ` ${unit}`;
  const rate = done / seconds;
  if (!total) return `${amount(done)}${noun}  ${amount(rate)}/s`;
  const share = Math.min(done / total, 1);
  const bar = '█'.repeat(Math.floor(share * BAR_CELLS)).padEnd(BAR_CELLS, '░');
  const left = done > 0 ? `  ${formatDuration(Math.max(total - done, 0) / rate)} left` : '';
  return `${bar} ${Math.floor(share * 100)}%  ${amount(done)} of ${amount(total)}${noun}  ${amount(rate)}/s${left}`;
}

/** Runs `work` under a bar on standard error, and clears it however that ends. A quick run or a pipe shows none. */
export async function withProgress<T>(io: Io, unit: string, work: (onProgress: OnProgress) => Promise<T>): Promise<T> {
  const { stderr } = io;
  if (!stderr.isTTY || io.env.TERM === 'dumb') return work(() => {});
  const started = performance.now();
  let drawn = started;
  try {
    return await work((progress) => {
      const now = performance.now();
      if (now - drawn < REDRAW_MS) return;
      drawn = now;
      const line = progressLine(progress, unit, (now - started) / 1000);
      stderr.write(CLEAR_LINE + line.slice(0, (stderr.columns || 80) - 1));
    });
  } finally {
    if (drawn !== started) stderr.write(CLEAR_LINE);
  }
}
