import type { Terminal } from '@xterm/xterm';

/*
 * xterm.js writes <style> elements and style attributes, and takes no nonce. The page's policy forbids both, so its
 * rules, and no others, go through the CSS object model instead.
 */

/** What xterm.js does not publish. */
interface Internals {
  _core: { _renderService: { _renderer: { value: { _rowFactory: RowFactory } } } };
}

interface RowFactory {
  _addStyle(cell: HTMLElement, style: string): void;
}

/** Opens a terminal in `parent`. Gives what takes its style sheets away again. */
export function openStrictly(terminal: Terminal, parent: HTMLElement): () => void {
  const sheets: CSSStyleSheet[] = [];
  const create = document.createElement.bind(document);
  const createElement = (tag: string) => {
    if (tag !== 'style') return create(tag);
    const sheet = new CSSStyleSheet();
    sheets.push(sheet);
    document.adoptedStyleSheets.push(sheet);
    return Object.defineProperty(create('template'), 'textContent', { set: (rules) => sheet.replaceSync(rules) });
  };
  // Not by `documentOverride`, which its scrollbar ignores.
  Object.assign(document, { createElement });
  try {
    terminal.open(parent);
  } finally {
    Reflect.deleteProperty(document, 'createElement');
  }
  (terminal as unknown as Internals)._core._renderService._renderer.value._rowFactory._addStyle = (cell, style) => {
    cell.style.cssText += style;
  };
  return () => {
    document.adoptedStyleSheets = document.adoptedStyleSheets.filter((sheet) => !sheets.includes(sheet));
  };
}
