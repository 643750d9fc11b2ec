import * as z from 'zod';
import { parseStored } from '../system/files.ts';

export const eventSchema = z.object({
  version: z.literal(1),
  time: z.string(),
  sandbox: z.string(),
  type: z.string(),
  actor: z.string(),
  action: z.string(),
  result: z.string(),
  /** The entry that allowed it, or the code of the refusal. */
  rule: z.string(),
  run: z.string().optional(),
  host: z.string().optional(),
  port: z.number().optional(),
  /** Where the proxy saw a request. The path has no query. */
  method: z.string().optional(),
  path: z.string().optional(),
  reason: z.string().optional(),
  fix: z.string().optional(),
  exitCode: z.number().optional(),
});

/** One line of a log. Never holds a secret, a body or a query string. */
export type LogEvent = z.infer<typeof eventSchema>;

/** Undefined for a line that is no event, such as one that a crash has cut short. */
export function parseEvent(line: string): LogEvent | undefined {
  return parseStored(line, eventSchema);
}

/** Each rotates by itself, so that a flood of one kind of event pushes no other kind out. */
export const PROXY_JOURNALS = ['events', 'refusals', 'commands', 'refused-commands'] as const;
export const HOST_JOURNALS = ['host', 'refused-commands'] as const;

export type JournalName = (typeof PROXY_JOURNALS | typeof HOST_JOURNALS)[number];
