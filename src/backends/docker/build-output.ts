import { createInterface } from 'node:readline';
import * as z from 'zod';
import { parseStored } from '../../system/files.ts';
import { readStatus } from './buildkit-status.ts';

const messageSchema = z.object({
  stream: z.string().optional(),
  status: z.string().optional(),
  id: z.string().optional(),
  aux: z.unknown().optional(),
  errorDetail: z.object({ message: z.string().default('') }).optional(),
});

/** The lines that a build prints. The request succeeds even when the build fails; the failure is then the last item. */
export async function* readBuildOutput(
  output: NodeJS.ReadableStream,
): AsyncGenerator<{ line: string } | { failure: string }> {
  let unfinished = '';
  const begun = new Set<string>();
  for await (const json of createInterface({ input: output })) {
    const message = parseStored(json, messageSchema);
    // As when the engine stops in the middle of one. Whether an image came of it is asked afterwards.
    if (!message) continue;
    if (message.errorDetail) return yield* [...tidy([unfinished]), { failure: message.errorDetail.message }];
    const status = message.id === 'moby.buildkit.trace' ? readStatus(String(message.aux)) : undefined;
    for (const { id, name } of status?.started ?? []) {
      if (!begun.has(id) && !/^(\[internal\]|copy \/context)/.test(name)) yield* tidy([name]);
      begun.add(id);
    }
    // A message can end in the middle of a line.
    const lines = `${unfinished}${status?.output ?? message.stream ?? `${message.status ?? ''}\n`}`.split(/[\r\n]/);
    unfinished = lines.pop() ?? '';
    yield* tidy(lines);
  }
  yield* tidy([unfinished]);
}

function tidy(lines: string[]): { line: string }[] {
  return lines.flatMap((text) => {
    const line = text
      .replace(/\p{Cc}\[[\d;]*m/gu, '')
      .replace(/\s+/g, ' ')
      .trim();
    return line ? { line } : [];
  });
}
