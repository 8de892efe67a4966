const GAP = '  ';
/** One long name is not worth pushing every other row off the screen. */
const MAX_PADDED_WIDTH = 72;

/** The cells that text takes on a terminal: two for the wide scripts and emoji, and none for a combining mark. */
function widthOf(text: string): number {
  const wide = text.match(/[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{Emoji_Presentation}]/gu) ?? [];
  return [...text.replace(/[\p{Mn}\p{Cf}]/gu, '')].length + wide.length;
}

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
