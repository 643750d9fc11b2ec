import type { ServerResponse } from 'node:http';
import { type Duplex, pipeline, Readable, type Transform } from 'node:stream';
import { constants, createBrotliDecompress, createUnzip } from 'node:zlib';
import { formatAuthority } from '../policy/hosts.ts';
import { redactText, spellingsOf } from '../policy/masking.ts';
import type { VendorAnswer } from '../policy/requests/renewals.ts';
import { type Passage, withoutBodyHeaders } from '../policy/requests/request.ts';
import { splice } from '../system/splice.ts';
import type { Endpoints, Reply } from './endpoints.ts';
import { answerAndClose, type Outgoing, readUntil, rejoin } from './http.ts';
import { redactStream } from './redaction.ts';

// A shorter one, such as a local server's `ollama`, may well occur in a good answer.
const DISTINCTIVE_LENGTH = 16;
const ARCHIVE = /^application\/(x-)?(gzip|g?tar|octet-stream)/;
const MOST_READ_BYTES = 4 * 1024 * 1024;

/** A reply without the secrets that lea added to its request. It throws if they could not be searched for. */
export function withoutSecrets(reply: Reply, { secrets: added, mendHeader, headers: sent }: Passage): Reply {
  if (!added) return reply;
  // Some servers label an archive as an encoding. Unzipped, it would fail its checksum.
  const isArchive = sent['accept-encoding'] === 'identity' && ARCHIVE.test(String(reply.headers['content-type']));
  const { status, headers, body } = isArchive ? reply : decoded(reply);
  const secrets = spellingsOf(added.filter((secret) => status >= 300 || secret.length >= DISTINCTIVE_LENGTH));
  const clean = Object.entries(headers)
    .filter(([name]) => name !== 'set-cookie')
    .map(([name, value]) => [name, redactText(mendHeader?.(name, String(value)) ?? String(value), secrets)]);
  return { status, headers: Object.fromEntries(clean), body: pipeline(body, redactStream(secrets), () => {}) };
}

/** Holds a reply back until its body has been read, unless that is large. */
export async function withText(reply: Reply): Promise<{ reply: Reply; text: string }> {
  const plain = decoded(reply);
  const { head, value: isLarge } = await readUntil(
    plain.body,
    (_chunk, length) => length > MOST_READ_BYTES || undefined,
  );
  const body = Readable.from(isLarge ? rejoin(head, plain.body) : [head], { objectMode: false });
  return { reply: { ...plain, body }, text: isLarge ? '' : head.toString() };
}

export function replyOf({ status, headers, text }: VendorAnswer): Reply {
  const bytes = Buffer.from(text);
  const body = Readable.from([bytes], { objectMode: false });
  return { status, headers: { ...withoutBodyHeaders(headers), 'content-length': String(bytes.length) }, body };
}

/** Streams a reply to the client. When either side breaks off, so does the other. */
export function passBack({ status, headers, body, isBare, trailers }: Reply, outgoing: Outgoing): void {
  const response = outgoing as ServerResponse;
  if (status < 200) throw new Error('the answer cannot be read');
  for (const [name, value = ''] of Object.entries(headers)) response.setHeader(name, value);
  response.statusCode = status;
  if (isBare)
    return void body
      .resume()
      .on('error', () => {})
      .once('end', () => response.end());
  // They go in one write with the body's first bytes, if those are there already.
  const flush = () => response.headersSent || response.destroyed || response.flushHeaders();
  setImmediate(flush);
  if (trailers) body.once('end', () => response.addTrailers(trailers));
  // An HTTP/2 stream that is closed without an error would pass for a whole one.
  const breakOff = () => {
    flush();
    response.destroy(new Error('the server broke off'));
  };
  body.on('error', breakOff).once('close', () => body.readableEnded || breakOff());
  // One that the server has reset emits `end` all the same.
  body.prependOnceListener('end', () => Reflect.get(body, 'rstCode') && breakOff());
  if (body.destroyed) breakOff();
  response.once('close', () => body.readableEnded || body.destroy());
  body.pipe(response);
}

/** Passes on a WebSocket handshake. The client's bytes flow only once the server has switched protocols. */
export function relayWebSocket(
  endpoints: Endpoints,
  passage: Passage,
  client: Duplex,
  onConnected: () => void,
): Promise<void> {
  const outgoing = endpoints.open(passage, { connection: 'Upgrade', upgrade: 'websocket' });
  client.once('close', () => outgoing.destroy());
  outgoing.once('socket', onConnected);
  return new Promise((resolve, reject) => {
    outgoing.on('error', reject).end();
    outgoing.once('response', (reply) => {
      const text = `${formatAuthority(passage.endpoint.target)} did not accept the WebSocket.`;
      reply.on('error', () => {});
      resolve(answerAndClose(client, { status: reply.statusCode ?? 502, text }));
    });
    outgoing.once('upgrade', ({ rawHeaders }, upstream, head) => {
      const lines = rawHeaders.map((text, index) => (index % 2 === 0 ? `${text}: ` : `${text}\r\n`));
      client.write(`HTTP/1.1 101 Switching Protocols\r\n${lines.join('')}\r\n`, 'latin1');
      client.write(head);
      upstream.allowHalfOpen = true;
      resolve(splice(client, upstream));
    });
  });
}

/** Nothing can be found in a body that is still compressed. */
function decoded(reply: Reply): Reply {
  const encoding = String(reply.headers['content-encoding'] ?? 'identity');
  if (encoding === 'identity') return reply;
  const decoder = decoderFor(encoding);
  if (!decoder) throw new Error('the answer cannot be read');
  const headers = withoutBodyHeaders(reply.headers);
  return { status: reply.status, headers, body: pipeline(reply.body, decoder, () => {}) };
}

/** These take an empty body, which is what a HEAD or a 304 has. */
function decoderFor(encoding: string): Transform | undefined {
  if (encoding === 'br') return createBrotliDecompress({ finishFlush: constants.BROTLI_OPERATION_FLUSH });
  return ['gzip', 'deflate'].includes(encoding) ? createUnzip({ finishFlush: constants.Z_SYNC_FLUSH }) : undefined;
}
