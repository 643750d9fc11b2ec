export function splitUrl(url: string): [path: string, query: string] {
  const at = url.indexOf('?');
  return at < 0 ? [url, ''] : [url.slice(0, at), url.slice(at + 1)];
}

/** Whether a path stays where it seems to lead, however its server decodes it. */
export function hasNoDotSegment(url: string): boolean {
  const [path] = splitUrl(url);
  // A server may cut a segment short at any of these, or drop them.
  return !/(^|[/\\])\.\.?($|[/\\;%#?]|[^!-~])/.test(decodedFully(path));
}

/** What is left however often a path is decoded, in one pass. An escape can be made of others, as `%%32%65` is. */
function decodedFully(path: string): string {
  if (!path.includes('%')) return path;
  const letters: string[] = [];
  for (const letter of path) {
    letters.push(letter);
    while (letters.at(-3) === '%' && /^%[\da-f]{2}$/i.test(letters.slice(-3).join('')))
      letters.push(String.fromCharCode(Number.parseInt(letters.splice(-3).slice(1).join(''), 16)));
  }
  return letters.join('');
}

/** A path with its dot segments and doubled slashes resolved. Undefined if servers would differ on where it leads. */
export function resolvePath(path: string): string | undefined {
  const segments: string[] = [];
  let isDirectory = false;
  for (const segment of path.split('/')) {
    const dots = segment.replace(/%2e/gi, '.');
    isDirectory = ['', '.', '..'].includes(dots);
    if (dots === '..') segments.pop();
    else if (!isDirectory) segments.push(segment);
  }
  const resolved = `/${[...segments, ...(isDirectory ? [''] : [])].join('/')}`;
  return hasNoDotSegment(resolved) && !/[#\\]/.test(resolved) ? resolved : undefined;
}

/** The one spelling in which paths are compared and shown. It is inert in a shell, and has no `*`. */
export function spellPath(path: string): string {
  return path.replace(/%[0-9a-fA-F]{2}|[^\w.~/@+:,=-]/gu, (text) => {
    const bytes = text.length === 3 ? Buffer.from(text.slice(1), 'hex') : Buffer.from(text);
    const plain = bytes.toString('latin1');
    return /^[\w.~@+:,=-]$/.test(plain) ? plain : bytes.toString('hex').toUpperCase().replace(/../g, '%$&');
  });
}

/** In a pattern, `*` stands for anything, slashes included. */
export function matchesPath(pattern: string, path: string): boolean {
  const [first = '', ...parts] = pattern.split('*');
  const last = parts.pop();
  if (last === undefined) return path === first;
  let at = path.startsWith(first) ? first.length : -1;
  for (const part of parts) {
    const found = at < 0 ? at : path.indexOf(part, at);
    at = found < 0 ? found : found + part.length;
  }
  return at >= 0 && path.slice(at).endsWith(last);
}

/** What stands for an event and those like it before it. Its path does so only if they all had it. */
export function standingFor<Event extends { path?: string | undefined }>(
  latest: Event,
  earlier: Event | undefined,
): Event {
  return !earlier || earlier.path === latest.path ? latest : { ...latest, path: '/…' };
}
