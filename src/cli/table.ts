import widthOf from 'fast-string-width';

const GAP = '  ';
/** One long name is not worth pushing every other row off the screen. */
const MAX_PADDED_WIDTH = 72;

/** Lines with their columns lined up, those from `firstNumeric` on to the right. A short row's last cell runs on. */
export function tableLines(rows: readonly (readonly string[])[], firstNumeric: number): string[] {
  const runsOn = (row: readonly string[], column: number): boolean =>
    row.length < rows[0].length && column === row.length - 1;
  const widths = rows[0].map((_, column) =>
    rows.reduce((most, row) => {
      const width = runsOn(row, column) ? 0 : widthOf(row[column] ?? '');
      return width > most && width <= MAX_PADDED_WIDTH ? width : most;
    }, 0),
  );
  return rows.map((row) => {
    const cells = row.map((cell, column) => {
      const padding = ' '.repeat(Math.max(widths[column] - widthOf(cell), 0));
      return column >= firstNumeric ? padding + cell : cell + padding;
    });
    return cells.join(GAP).trimEnd();
  });
}
