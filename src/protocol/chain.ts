import { hash as digest } from 'node:crypto';
import * as z from 'zod';
import type { LogEvent } from './events.ts';

/** A line's place in its chain. */
export interface Link {
  seq: number;
  hash: string;
}

export const ORIGIN: Link = { seq: 0, hash: '' };

/** Where a chain begins and ends, kept apart from it, since the lines alone cannot show that an end is missing. */
export const headSchema = z.object({
  version: z.literal(1),
  seq: z.number().int(),
  hash: z.string(),
  segment: z.number().int().positive(),
  /** The first `seq` of each segment that is kept, up to `segment`. 0 where that is not known. */
  starts: z.array(z.number().int()).min(1),
});

export type Head = z.infer<typeof headSchema>;

const ENDING = /,"seq":(\d+),"prev":"([0-9a-f]*)"(,"hash":"([0-9a-f]{32})"\})$/;

export function oldestSegment({ segment, starts }: Head): number {
  return segment - starts.length + 1;
}

/** The line that follows `previous`. Its hash covers every byte before the hash. */
export function chainLine(event: LogEvent, previous: Link): Link & { text: string } {
  const seq = previous.seq + 1;
  const body = `${JSON.stringify(event).slice(0, -1)},"seq":${seq},"prev":"${previous.hash}"`;
  const hash = hashOf(body);
  return { seq, hash, text: `${body},"hash":"${hash}"}\n` };
}

/** Undefined for a line that is part of no chain. */
export function linkOf(line: string): (Link & { prev: string; intact: boolean }) | undefined {
  const [, seq, prev = '', seal = '', hash] = ENDING.exec(line) ?? [];
  if (hash === undefined) return undefined;
  return { seq: Number(seq), prev, hash, intact: hashOf(line.slice(0, -seal.length)) === hash };
}

function hashOf(body: string): string {
  return digest('sha256', body).slice(0, 32);
}
