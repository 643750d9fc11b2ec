import { createInterface } from 'node:readline';
import * as z from 'zod';
import { parseStored } from '../../system/files.ts';

const messageSchema = z.object({
  stream: z.string().optional(),
  status: z.string().optional(),
  errorDetail: z.object({ message: z.string().default('') }).optional(),
});

/** The lines that a build prints. The request succeeds even when the build fails; the failure is then the last item. */
export async function* readBuildOutput(
  output: NodeJS.ReadableStream,
): AsyncGenerator<{ line: string } | { failure: string }> {
  let unfinished = '';
  for await (const json of createInterface({ input: output })) {
    const message = parseStored(json, messageSchema);
    // As when the engine stops in the middle of one. Whether an image came of it is asked afterwards.
    if (!message) continue;
    if (message.errorDetail) return yield* [...tidy([unfinished]), { failure: message.errorDetail.message }];
    // A message can end in the middle of a line.
    const lines = `${unfinished}${message.stream ?? `${message.status ?? ''}\n`}`.split(/[\r\n]/);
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
