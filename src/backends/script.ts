import { createInterface } from 'node:readline';
import type { Duplex, Readable, Writable } from 'node:stream';
import { INSIDE } from '../policy/inside.ts';
import { spawnApart } from '../system/descriptors.ts';
import { joinStreams } from '../system/splice.ts';
import { within } from '../system/waiting.ts';
import { GuestOutput } from './guest-process.ts';

const ANSWER_MS = 30_000;

/** One of the backends' Perl scripts, which take words and answer with lines. It leaves when its stdin closes. */
export interface Script {
  /** Undefined if it has gone, or stays silent. */
  ask(words: string[]): Promise<string | undefined>;
  /** What it said on stderr. */
  output(): Promise<string>;
  close(): void;
}

/** `stream` is its stdin and stdout. */
export function talkTo(stream: Duplex, output: Script['output']): Script {
  const lines = createInterface({ input: stream }).on('error', () => {});
  const answers = lines[Symbol.asyncIterator]();
  stream.once('close', () => lines.close());
  return {
    async ask(words) {
      stream.write(words.map((word) => `${word}\0`).join(''));
      const answer = await within(ANSWER_MS, answers.next()).catch(() => undefined);
      // A late answer would pass for that to the next question.
      if (!answer) stream.destroy();
      return answer?.value;
    },
    output,
    close: () => stream.destroy(),
  };
}

export function startOnHost(path: string, args: string[]): Script {
  const child = spawnApart(INSIDE.perl, ['-f', path, ...args], ['pipe', 'pipe', 'pipe']);
  const closed = new Promise((resolve) => child.on('error', resolve).once('close', resolve));
  const said = new GuestOutput();
  child.stderr?.on('data', (chunk: Buffer) => said.add(chunk));
  return talkTo(joinStreams(child.stdout as Readable, child.stdin as Writable), () => said.read(closed));
}
