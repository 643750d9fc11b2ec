import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import { ifPresent } from '../system/files.ts';

/** A whole line, without its line feed, and the offsets of its first byte and of the next line's. */
export interface Line {
  text: string;
  start: number;
  end: number;
}

const FEED = 0x0a;
const FIRST_READ = 2_048;
const USUAL_READ = 64 * 1024;

/** The lines from an offset on. An unfinished last line is left out. */
export function* linesFrom(path: string, offset = 0): Generator<Line> {
  for (let at = offset, size = FIRST_READ; ; ) {
    const bytes = readPart(path, at, at + size);
    let start = 0;
    for (let feed = bytes.indexOf(FEED); feed >= 0; feed = bytes.indexOf(FEED, start)) {
      yield { text: bytes.toString('utf8', start, feed), start: at + start, end: at + feed + 1 };
      start = feed + 1;
    }
    if (bytes.length < size) return;
    at += start;
    size = start === 0 ? size * 2 : USUAL_READ;
  }
}

/** The lines that end by an offset, last first. */
export function* linesBefore(path: string, offset: number): Generator<Line> {
  for (let end = offset, size = FIRST_READ; end > 0; ) {
    const at = Math.max(0, end - size);
    const bytes = readPart(path, at, end);
    const unread = end;
    for (let feed = bytes.lastIndexOf(FEED); feed >= 0; ) {
      const earlier = feed === 0 ? -1 : bytes.lastIndexOf(FEED, feed - 1);
      if (earlier < 0 && at > 0) break;
      end = at + earlier + 1;
      yield { text: bytes.toString('utf8', earlier + 1, feed), start: end, end: at + feed + 1 };
      feed = earlier;
    }
    if (at === 0) return;
    size = end === unread ? size * 2 : USUAL_READ;
  }
}

/** No descriptor is held between reads, so a reader may be dropped at any point. */
function readPart(path: string, start: number, end: number): Buffer {
  const fd = ifPresent(() => openSync(path, 'r'));
  if (fd === undefined) return Buffer.alloc(0);
  try {
    const bytes = Buffer.allocUnsafe(Math.max(0, Math.min(end, fstatSync(fd).size) - start));
    return bytes.subarray(0, readSync(fd, bytes, 0, bytes.length, start));
  } finally {
    closeSync(fd);
  }
}
