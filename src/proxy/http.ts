import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Http2ServerRequest, Http2ServerResponse } from 'node:http2';
import type { Duplex, Readable } from 'node:stream';
import { type Headers, withoutHeaders } from '../policy/requests/request.ts';

export const ESTABLISHED = 'HTTP/1.1 200 Connection established\r\n\r\n';

/** The protocol's own windows of 64 KiB would hold a download to that much for each round trip. */
export const HTTP2 = {
  options: { settings: { initialWindowSize: 2 << 20, enablePush: false }, maxSessionMemory: 64 },
  windowBytes: 16 << 20,
  endStream: 0x1,
};

export type Incoming = IncomingMessage | Http2ServerRequest;
export type Outgoing = ServerResponse | Http2ServerResponse;

/** What the proxy says when it passes nothing on. The text is one line. */
export interface Answer {
  status: number;
  text: string;
  /** In place of the text, where the client expects another format. */
  body?: { type: string; content: string | Buffer } | undefined;
}

/** The text is in the status line too, since that is all that many clients show. */
export function answer(request: Incoming, response: Outgoing, { status, text, body }: Answer): void {
  const { type, content } = body ?? { type: 'text/plain', content: `${text}\n` };
  const headers = { 'content-type': type, 'content-length': Buffer.byteLength(content) };
  request.unpipe().resume();
  if ('stream' in response) response.writeHead(status, headers).end(content);
  else {
    response.writeHead(status, statusText(text), { ...headers, connection: 'close' }).write(content);
    // Many clients hear no answer until they have sent it all, and would lose it to a reset.
    if (request.complete) response.end();
    else request.once('end', () => response.end());
  }
}

export function answerAndClose(socket: Duplex, { status, text }: Answer): void {
  const line = statusText(text);
  const head = [`HTTP/1.1 ${status} ${line}`, 'Content-Type: text/plain', `Content-Length: ${line.length + 1}`];
  socket.end(`${head.join('\r\n')}\r\nConnection: close\r\n\r\n${line}\n`, () => socket.destroy());
}

export function hasGone(client: Outgoing | Duplex): boolean {
  return 'stream' in client ? client.stream.destroyed : client.destroyed;
}

function statusText(text: string): string {
  return text.replace(/[^ -~]/g, '?');
}

const HOP_BY_HOP =
  /^(:.*|connection|expect|http2-settings|keep-alive|proxy-(authorization|connection)|te|trailer|transfer-encoding|upgrade)$/;

/** The headers without those that speak of one connection. Node has already answered `Expect`. */
export function endToEnd(headers: Headers): Headers {
  return withoutHeaders(headers, (name) => HOP_BY_HOP.test(name));
}

/** Reads until `parse` gives a value, or to the end. The rest stays in the stream. Rejects if that breaks off. */
export async function readUntil<T>(
  body: Readable,
  parse: (chunk: Buffer, length: number) => T | undefined,
): Promise<{ head: Buffer; value: T | undefined }> {
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of body.iterator({ destroyOnReturn: false })) {
    chunks.push(chunk);
    length += chunk.length;
    const value = parse(chunk, length);
    if (value !== undefined) return { head: Buffer.concat(chunks), value };
  }
  return { head: Buffer.concat(chunks), value: undefined };
}

/** A stream again, of which `head` has been read. */
export async function* rejoin(head: Buffer, rest: Readable): AsyncGenerator<Buffer> {
  yield head;
  yield* rest;
}
