export const code = (text: string): string => `\`${text}\``;

export const codes = (texts: readonly string[]): string => texts.map(code).join(', ');

export const fenced = (language: string, lines: string[]): string => [`\`\`\`${language}`, ...lines, '```'].join('\n');

/** Paragraphs and the like, without the empty ones. */
export const blocks = (...parts: string[]): string => parts.filter((part) => part !== '').join('\n\n');

/** Empty if there are no rows. A column that is empty in every row is left out. */
export function table(headings: string[], rows: string[][]): string {
  if (rows.length === 0) return '';
  const used = (cells: string[]) => cells.filter((_, column) => rows.some((row) => row[column] !== ''));
  const line = (cells: string[]) =>
    `|${used(cells)
      .map((cell) => `${cell && ` ${cell.replaceAll('|', '\\|')}`} |`)
      .join('')}`;
  return [line(headings), `|${'---|'.repeat(used(headings).length)}`, ...rows.map(line)].join('\n');
}

/** As GitHub makes it from a heading. */
export function anchorOf(heading: string): string {
  return heading
    .toLowerCase()
    .replace(/[^\w -]/g, '')
    .replaceAll(' ', '-');
}

/** The page with new text between the two marks of each region. The rest of it is written by hand. */
export function withRegions(page: string, regions: Record<string, string>): string {
  return Object.entries(regions).reduce((text, [name, content]) => {
    const opening = `<!-- ${name}: written by npm run docs -->`;
    const closing = `<!-- end of ${name} -->`;
    const [start, end] = [text.indexOf(opening), text.indexOf(closing)];
    if (start < 0 || end < start) throw new Error(`The page needs the line ${opening}, and later ${closing}`);
    return text.slice(0, start) + blocks(opening, content, text.slice(end));
  }, page);
}
