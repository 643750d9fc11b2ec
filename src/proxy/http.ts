import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';

export const ESTABLISHED = 'HTTP/1.1 200 Connection established\r\n\r\n';

/** What the proxy says when it passes nothing on. The text is one line of ASCII. */
export interface Answer {
  status: number;
  text: string;
}

// The text is in the status line too, since that is all that most clients show of a failed CONNECT.
export function answer(response: ServerResponse, { status, text }: Answer): void {
  response.writeHead(status, text, { 'content-type': 'text/plain', connection: 'close' }).end(`${text}\n`);
}

export function answerAndClose(socket: Duplex, { status, text }: Answer): void {
  const head = [`HTTP/1.1 ${status} ${text}`, 'Content-Type: text/plain', `Content-Length: ${text.length + 1}`];
  socket.end(`${head.join('\r\n')}\r\nConnection: close\r\n\r\n${text}\n`, () => socket.destroy());
}

const HOP_BY_HOP = ['connection', 'keep-alive', 'proxy-connection', 'proxy-authorization', 'te', 'trailer', 'upgrade'];

/** The headers without those that speak of one connection. Node has already answered `Expect`. */
export function endToEnd(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  return Object.fromEntries(
    Object.entries(headers).filter(([name]) => name !== 'expect' && !HOP_BY_HOP.includes(name)),
  );
}

/** The whole body of a request, or undefined if it is longer than `limit`. Rejects if the client leaves. */
export async function readBody(request: IncomingMessage, limit: number): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  let length = 0;
  // The rest is read and dropped, since many clients hear no answer until they have sent it all.
  for await (const chunk of request as AsyncIterable<Buffer>) {
    length += chunk.length;
    if (length <= limit) chunks.push(chunk);
  }
  return length <= limit ? Buffer.concat(chunks) : undefined;
}
