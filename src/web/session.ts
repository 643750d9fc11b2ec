import type { WebSocket } from 'ws';
import * as z from 'zod';
import { LeaError } from '../errors.ts';
import { parseStored } from '../system/files.ts';
import { BEAT_MS, type FromPage, type ToPage } from './frames.ts';
import type { Gate } from './gate.ts';
import { feed } from './live.ts';
import { type Call, type Context, failureOf, type Handlers } from './method.ts';

const HELLO_MS = 10_000;
const BEHIND_BYTES = 2 ** 20;

const id = z.int();
const frameSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('hello'), token: z.string().optional(), session: z.string().optional() }),
  z.object({ type: z.literal('call'), id, name: z.string(), parameters: z.unknown() }),
  z.object({ type: z.literal('item'), id, value: z.unknown() }),
  z.object({ type: z.literal('end'), id }),
]) satisfies z.ZodType<FromPage>;

export interface Services {
  gate: Gate;
  context: Context;
  methods: Handlers;
}

/** Serves one tab. Until it has shown a token or a session, it is told nothing and can do nothing. */
export function serveSession(socket: WebSocket, { gate, context, methods }: Services): void {
  const leaving = new AbortController();
  const calls = new Map<number, { call: Call; ending: AbortController }>();
  const send = (frame: ToPage) => new Promise<void>((resolve) => socket.send(JSON.stringify(frame), () => resolve()));
  let timer = setTimeout(() => socket.terminate(), HELLO_MS);
  let isAdmitted = false;

  const greet = (frame: FromPage | undefined) => {
    const session = frame?.type === 'hello' ? gate.admit(frame) : undefined;
    if (session === undefined) return void send({ type: 'locked' }).then(() => socket.close());
    isAdmitted = true;
    clearTimeout(timer);
    timer = setInterval(() => send({ type: 'beat' }), BEAT_MS);
    void send({ type: 'welcome', session });
    const isBehind = () => socket.bufferedAmount > BEHIND_BYTES;
    feed({ tell: (name, value) => void send({ type: 'news', name, value }), isBehind, gone: leaving.signal }, context);
  };

  const perform = async ({ id, name, parameters }: Extract<FromPage, { type: 'call' }>) => {
    const ending = new AbortController();
    const call: Call = { signal: ending.signal, send: (value) => send({ type: 'item', id, value }), onItem() {} };
    calls.set(id, { call, ending });
    try {
      if (!Object.hasOwn(methods, name)) throw new LeaError('There is no such method.', 'Reload the page.');
      await send({ type: 'end', id, value: await methods[name as keyof Handlers](parameters, call) });
    } catch (error) {
      await send({ type: 'end', id, failure: failureOf(error) });
    }
    calls.delete(id);
  };

  socket.on('message', (data) => {
    const frame = parseStored(String(data), frameSchema);
    if (!isAdmitted) greet(frame);
    else if (frame?.type === 'call') void perform(frame);
    else if (frame?.type === 'item') calls.get(frame.id)?.call.onItem(frame.value);
    else if (frame?.type === 'end') calls.get(frame.id)?.ending.abort();
    else socket.terminate();
  });
  socket.on('error', () => {});
  socket.once('close', () => {
    clearTimeout(timer);
    for (const ending of [leaving, ...[...calls.values()].map(({ ending }) => ending)]) ending.abort();
  });
}
