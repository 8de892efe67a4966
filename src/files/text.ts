// Numbers and text as people read them, for messages, the terminal and the page.

const UNITS = ['B', 'kB', 'MB', 'GB', 'TB', 'PB'];

/** Spells out control characters, and those that turn text round, so that a name cannot steer a terminal. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\p{Cs}\p{Bidi_Control}\u2028\u2029]/gu,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** A size to three digits, such as "1.72 MB". */
export function formatBytes(count: number): string {
  let value = count;
  let unit = 0;
  for (; value >= 999.5 && unit < UNITS.length - 1; unit++) value /= 1000;
  return `${unit === 0 ? Math.round(value) : value.toPrecision(3)} ${UNITS[unit]}`;
}

/** A count with commas between the thousands. `toLocaleString` would add 44 ms to every command, to start ICU. */
export function formatCount(count: number): string {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ',');
}

/** Such as "1 batch" and "2,000 records". */
export function counted(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? '' : noun.endsWith('ch') ? 'es' : 's'}`;
}

/** Such as "6s", "1m01s" and "1h02m". */
export function formatDuration(seconds: number): string {
  const whole = Math.ceil(seconds);
  const two = (value: number): string => String(value).padStart(2, '0');
  if (whole < 60) return `${whole}s`;
  if (whole < 3600) return `${Math.floor(whole / 60)}m${two(whole % 60)}s`;
  return `${Math.floor(whole / 3600)}h${two(Math.floor(whole / 60) % 60)}m`;
}

/** Whole numbers in full, and others to five digits. */
export function formatNumber(value: number | bigint | undefined): string {
  if (value === undefined) return '-';
  if (typeof value === 'bigint' || Number.isSafeInteger(value) || !Number.isFinite(value)) return String(value);
  const short = Number(value.toPrecision(5));
  return Math.abs(short) >= 1e5 || Math.abs(short) < 1e-4 ? short.toExponential() : String(short);
}
