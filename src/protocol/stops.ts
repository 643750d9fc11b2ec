import { randomUUID } from 'node:crypto';
import {
  chmodSync,
  chownSync,
  copyFileSync,
  existsSync,
  linkSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  rmSync,
} from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { codeOf } from '../errors.ts';
import { NO_STOPS, type Stops } from '../policy/stops.ts';
import { type Owner, parseStored, readReplaceable, writeEvenIfFull, writeStored } from '../system/files.ts';
import type { SharedFiles } from './layout.ts';

const fileSchema = z.object({
  version: z.literal(1),
  revision: z.string(),
  stops: z.object({ all: z.boolean(), network: z.boolean(), domains: z.array(z.string()), tools: z.array(z.string()) }),
});
const receiptSchema = z.object({ version: z.literal(1), revision: z.string() });

export interface StopState {
  stops: Stops;
  /** New with every change. A proxy reports the one that it enforces. */
  revision: string;
  damaged: boolean;
}

export const DAMAGED: StopState = { stops: { ...NO_STOPS, all: true }, revision: 'damaged', damaged: true };

export function stopFile(directory: string): string {
  return join(directory, 'stop.json');
}

/** Undefined when there is no file. Any other trouble means kill-all. */
export function readStops(directory: string): StopState | undefined {
  try {
    if (!lstatSync(stopFile(directory)).isFile()) return DAMAGED;
    const file = parseStored(readFileSync(stopFile(directory), 'utf8'), fileSchema);
    return file ? { stops: file.stops, revision: file.revision, damaged: false } : DAMAGED;
  } catch (error) {
    return codeOf(error) === 'ENOENT' ? undefined : DAMAGED;
  }
}

/** Mends whatever stands in the way. The directory itself is kept, since running proxies hold it. */
export function writeStops(directory: string, stops: Stops, owner?: Owner): void {
  if (lstatSync(directory, { throwIfNoEntry: false })?.isFile()) rmSync(directory);
  makeDirectory(directory, owner);
  const path = stopFile(directory);
  if (lstatSync(path, { throwIfNoEntry: false })?.isDirectory()) rmSync(path, { recursive: true });
  if (readStops(directory)?.damaged) keepCopy(path);
  writeEvenIfFull(path, contentOf(stops), { owner, durable: true });
}

/** The user may still make out which stops a damaged file held. */
function keepCopy(path: string): void {
  try {
    if (lstatSync(path).isFile()) copyFileSync(path, `${path}.damaged`);
  } catch {
    // Nothing may stand in the way of a stop.
  }
}

/** A proxy takes a missing file for kill-all, so one must exist before it starts. */
export function ensureStopFile(directory: string, owner?: Owner): void {
  if (existsSync(stopFile(directory))) return;
  makeDirectory(directory, owner);
  const draft = join(directory, `${randomUUID()}.tmp`);
  writeStored(draft, contentOf(NO_STOPS), { owner, durable: true });
  try {
    // Unlike a rename, a link cannot replace a stop that was written meanwhile.
    linkSync(draft, stopFile(directory));
  } catch (error) {
    if (codeOf(error) !== 'EEXIST') throw error;
  } finally {
    rmSync(draft);
  }
}

export function writeReceipt(files: Pick<SharedFiles, 'stopReceipt'>, revision: string): void {
  const receipt: z.infer<typeof receiptSchema> = { version: 1, revision };
  writeEvenIfFull(files.stopReceipt, receipt);
}

/** The revision that a proxy says it enforces. */
export function readReceipt(files: Pick<SharedFiles, 'stopReceipt'>): string | undefined {
  return readReplaceable(files.stopReceipt, receiptSchema)?.revision;
}

function contentOf(stops: Stops): z.infer<typeof fileSchema> {
  return { version: 1, revision: randomUUID(), stops };
}

function makeDirectory(directory: string, owner: Owner | undefined): void {
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  chmodSync(directory, 0o700);
  if (owner) chownSync(directory, owner.uid, owner.gid);
}
