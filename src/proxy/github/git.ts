import { Readable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { createGunzip } from 'node:zlib';
import * as z from 'zod';
import type { GitRequest } from '../../policy/github/git.ts';
import { FLUSH, type Push, parsePush, rejectionReport } from '../../policy/github/push.ts';
import { type Refusal, refuse } from '../../policy/verdict.ts';
import { parseStored } from '../../system/files.ts';
import { readBody } from '../http.ts';
import type { Exchange } from './exchange.ts';

const MAX_BATCH_BYTES = 1024 * 1024;
// Other members are left out, so that no second spelling of `operation` gets through.
const batchSchema = z.object({
  operation: z.enum(['download', 'upload']),
  objects: z.array(z.unknown()),
  transfers: z.array(z.string()).optional(),
  ref: z.unknown().optional(),
  hash_algo: z.string().optional(),
});

export async function serveGit(exchange: Exchange, git: GitRequest): Promise<void> {
  if (git.body === 'push') return servePush(exchange, git);
  if (exchange.request.method === 'GET') exchange.replaceBody('');
  const batch =
    git.body === 'batch'
      ? parseStored(String(await readBody(exchange.request, MAX_BATCH_BYTES)), batchSchema)
      : undefined;
  if (batch) exchange.replaceBody(JSON.stringify(batch));
  return exchange.conclude(git.url, exchange.decide({ kind: 'git', git, operation: batch?.operation }));
}

/** Only the commands are held. The pack streams through, or is read and dropped. */
async function servePush(exchange: Exchange, { repository, url }: GitRequest): Promise<void> {
  const { request, response } = exchange;
  const isZipped = /^(x-)?gzip$/i.test(request.headers['content-encoding'] ?? '');
  const body: Readable = isZipped ? request.pipe(createGunzip()) : request;
  if (isZipped) request.once('error', (error) => body.destroy(error));
  body.on('error', () => response.destroy());

  const turnAway = async (refusal: Refusal, report?: Buffer) => {
    // git reads no answer until it has sent everything.
    await finished(request.unpipe().resume());
    exchange.turnAway(refusal, report);
  };
  const { head, push } = await readCommands(body);
  if ('code' in push) return turnAway(push);
  const verdict = exchange.decide({ kind: 'push', repository, push });
  if (!verdict.allowed) return turnAway(verdict, rejectionReport(push, verdict));

  // Ahead of a large push, git tries its login with one that has no commands.
  if (push.refs.length === 0) {
    request.unpipe().resume();
    exchange.replaceBody(FLUSH);
  } else {
    exchange.replaceBody(
      Readable.from(rejoin(head, body), { objectMode: false }).on('error', () => response.destroy()),
    );
  }
  exchange.sendWithToken(url, verdict.rule);
}

async function readCommands(body: Readable): Promise<{ head: Buffer; push: Push | Refusal }> {
  let head = Buffer.alloc(0);
  for await (const chunk of body.iterator({ destroyOnReturn: false })) {
    head = Buffer.concat([head, chunk]);
    const push = parsePush(head);
    if (push) return { head, push };
  }
  return { head, push: refuse('bad-request', 'it ends before its commands do') };
}

async function* rejoin(head: Buffer, rest: Readable): AsyncGenerator<Buffer> {
  yield head;
  yield* rest;
}
