import type { Terminal } from '@xterm/xterm';

/*
 * xterm.js writes <style> elements and style attributes, and takes no nonce. The page's policy forbids both, so the
 * elements that it makes, and no others, pass the same rules on through the CSS object model.
 */

/** Opens a terminal in `parent`. Gives what takes its style sheets away again. */
export function openStrictly(terminal: Terminal, parent: HTMLElement): () => void {
  const sheets: CSSStyleSheet[] = [];
  const create = document.createElement.bind(document);
  const createElement = (tag: string) => {
    if (tag !== 'style') return tag === 'span' ? withStyleProperty(create(tag)) : create(tag);
    const sheet = new CSSStyleSheet();
    sheets.push(sheet);
    document.adoptedStyleSheets.push(sheet);
    return Object.defineProperty(create('template'), 'textContent', { set: (rules) => sheet.replaceSync(rules) });
  };
  terminal.options.documentOverride = new Proxy(document, {
    get(real, name) {
      const value = name === 'createElement' ? createElement : Reflect.get(real, name);
      return typeof value === 'function' ? value.bind(real) : value;
    },
  });
  // Its scrollbar ignores `documentOverride`.
  Object.assign(document, { createElement });
  try {
    terminal.open(parent);
  } finally {
    Reflect.deleteProperty(document, 'createElement');
  }
  return () => {
    document.adoptedStyleSheets = document.adoptedStyleSheets.filter((sheet) => !sheets.includes(sheet));
  };
}

function withStyleProperty(span: HTMLElement): HTMLElement {
  span.setAttribute = setAttribute;
  return span;
}

function setAttribute(this: HTMLElement, name: string, value: string): void {
  if (name === 'style') this.style.cssText = value;
  else Element.prototype.setAttribute.call(this, name, value);
}
