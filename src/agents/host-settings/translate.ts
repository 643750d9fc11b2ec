import { isUtf8 } from 'node:buffer';
import { isDistinctive } from '../../policy/environment.ts';
import { LEFT_OUT } from './redact.ts';

export interface Translation {
  /** Paths on the host, and what each is called inside. */
  moves: Record<string, string>;
  /** The keys that lea holds. */
  keys: string[];
}

/** A file's content as the sandbox gets it. Undefined for a binary that holds a key. */
export function translate(content: Buffer, { moves, keys }: Translation): Buffer | undefined {
  const held = keys.filter((key) => isDistinctive(key) && content.includes(key));
  // A program's offsets would not survive a change of length.
  if (content.includes(0) || !isUtf8(content)) return held.length > 0 ? undefined : content;
  const paths = Object.keys(moves).sort((one, other) => other.length - one.length);
  const pattern = new RegExp(`(?<![\\w.-])(${paths.map(literal).join('|')})(?![\\w.-])`, 'g');
  const text = held.reduce((result, key) => result.replaceAll(key, LEFT_OUT), content.toString());
  return Buffer.from(text.replace(pattern, (path) => moves[path] ?? path));
}

function literal(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}
