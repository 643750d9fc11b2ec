import { Fields } from './fields.ts';

export type Hello =
  { state: 'incomplete' } | { state: 'malformed' } | { state: 'read'; serverName: string | undefined };

export const TLS_HANDSHAKE = 0x16;
const CLIENT_HELLO = 1;
const SERVER_NAME = 0;
const RECORD_HEADER_BYTES = 5;

/** Reads the server name from the start of a TLS connection. A hello may be spread over any number of records. */
export function readHello(bytes: Buffer): Hello {
  const parts: Buffer[] = [];
  let length = 0;
  let needed = Number.POSITIVE_INFINITY;
  for (let at = 0; length < needed; ) {
    if (bytes.length < at + RECORD_HEADER_BYTES) return { state: 'incomplete' };
    const size = bytes.readUInt16BE(at + 3);
    if (bytes[at] !== TLS_HANDSHAKE || size === 0) return { state: 'malformed' };
    at += RECORD_HEADER_BYTES + size;
    if (bytes.length < at) return { state: 'incomplete' };
    parts.push(bytes.subarray(at - size, at));
    length += size;
    if (length >= 4 && needed === Number.POSITIVE_INFINITY) needed = 4 + join(parts).readUIntBE(1, 3);
  }
  try {
    return { state: 'read', serverName: serverNameIn(new Fields(join(parts))) };
  } catch {
    return { state: 'malformed' };
  }
}

/** The usual hello is one record, which needs no copy. */
function join(parts: Buffer[]): Buffer {
  return parts[0] && parts.length === 1 ? parts[0] : Buffer.concat(parts);
}

function serverNameIn(message: Fields): string | undefined {
  if (message.number(1) !== CLIENT_HELLO) throw new RangeError('not a client hello');
  const hello = message.vector(3);
  hello.take(2 + 32); // the version and the random
  for (const width of [1, 2, 1]) hello.vector(width); // the session, the ciphers and the compressions

  const names: string[] = [];
  for (const extensions = hello.isEmpty ? hello : hello.vector(2); !extensions.isEmpty; ) {
    const [type, data] = [extensions.number(2), extensions.vector(2)];
    if (type !== SERVER_NAME) continue;
    for (const list = data.vector(2); !list.isEmpty; ) {
      list.number(1); // the kind of name
      names.push(list.sized(2).toString('latin1'));
    }
  }
  // Of two names, lea could check one and the server act on the other.
  if (names.length > 1) throw new RangeError('more than one server name');
  return names[0];
}
