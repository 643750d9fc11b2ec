import { FILE_HEADERS_ONLY, formatPatch } from 'diff';
import { contentOf, type Difference, type Item } from './compare.ts';
import { hunksOf } from './hunks.ts';
import { type Contents, MAX_TEXT_BYTES, readText, spellInvalidBytes, type Text } from './text.ts';

/** For all of a diff's patches together, since they are held in memory. */
export const MAX_PATCH_BYTES = 256 << 20;

const NO_ROOM = 'Left out, since the diff is too long. Give lea diff this path alone.\n';

/** For reading: a unified diff of at most `room` bytes, after a line on each thing that it cannot show. */
export function patchOf(objects: Contents, difference: Difference, room: number, oldPath = difference.path): string {
  const { path, before, after } = difference;
  const form = changeOf(formOf(before), formOf(after));
  if (contentOf(before) === contentOf(after) || after?.kind === 'gap') return form;
  const sizes = `${sizeOf(before)} -> ${sizeOf(after)} bytes`;
  const size = Math.max(sizeOf(before), sizeOf(after));
  if (size > room && size <= MAX_TEXT_BYTES) return form + NO_ROOM;

  const [old, now] = [textOf(objects, before), textOf(objects, after)];
  if (old === 'binary' || now === 'binary') return `${form}The content is binary: ${sizes}.\n`;
  if (old === 'too large' || now === 'too large') {
    return `${form}The content is over ${MAX_TEXT_BYTES >> 20} MiB, too large to show: ${sizes}.\n`;
  }
  const hunks = spellInvalidBytes(hunksOf(old.bytes, now.bytes));
  if (hunks.length > room) return form + NO_ROOM;
  const encoding = changeOf(old.encoding ?? 'UTF-8', now.encoding ?? 'UTF-8');
  const notes = form + (contentOf(before) && contentOf(after) ? encoding : '');
  if (hunks.length === 0) return notes;
  return notes + headerOf(before && `a/${oldPath}`, after && `b/${path}`) + hunks.toString();
}

function changeOf(was: string, is: string): string {
  return was === is ? '' : `${was} -> ${is}\n`;
}

function formOf(item: Item | undefined): string {
  if (!item) return 'nothing';
  return item.kind === 'gap' ? item.why : `${item.kind} ${item.mode.toString(8)}`;
}

function sizeOf(item: Item | undefined): number {
  return item && 'content' in item ? item.size : 0;
}

function textOf(objects: Contents, item: Item | undefined): Text | 'binary' | 'too large' {
  return item && 'content' in item ? readText(objects, item) : { bytes: Buffer.alloc(0) };
}

function headerOf(oldFileName = '/dev/null', newFileName = '/dev/null'): string {
  const patch = { oldFileName, newFileName, oldHeader: undefined, newHeader: undefined, hunks: [] };
  return formatPatch(patch, FILE_HEADERS_ONLY);
}
