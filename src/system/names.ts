import { isUtf8 } from 'node:buffer';
import { readdirSync } from 'node:fs';

/* A file's name is bytes. In one that is not UTF-8, each high byte is held as a lone surrogate, which no text has. */

const ESCAPE = 0xdc00;
const ESCAPED = /([\udc80-\udcff])/u;

export function decodeName(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  return String.fromCharCode(...[...bytes].map((byte) => (byte < 0x80 ? byte : ESCAPE + byte)));
}

/** A path as the system takes it. */
export function native(path: string): string | Buffer {
  if (!ESCAPED.test(path)) return path;
  const parts = path.split(ESCAPED);
  return Buffer.concat(parts.map((part, at) => (at % 2 ? Buffer.of(part.charCodeAt(0) - ESCAPE) : Buffer.from(part))));
}

export function listNames(directory: string): string[] {
  const names = readdirSync(native(directory));
  if (!names.some((name) => name.includes('\ufffd'))) return names;
  return readdirSync(native(directory), 'buffer').map(decodeName);
}

/** Paths in a snapshot are relative to the workspace, which is itself the empty path. */
export function childOf(directory: string, name: string): string {
  return directory === '' || name === '' ? directory + name : `${directory}/${name}`;
}

export function parentOf(path: string): string {
  return path.slice(0, Math.max(0, path.lastIndexOf('/')));
}

export function nameOf(path: string): string {
  return path.slice(path.lastIndexOf('/') + 1);
}

export function isUnder(path: string, directory: string): boolean {
  return directory === '' || path === directory || path.startsWith(`${directory}/`);
}

/** A path, and each directory above it. */
export function lineage(path: string): string[] {
  return path === '' ? [''] : [path, ...lineage(parentOf(path))];
}
