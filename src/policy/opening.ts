import { type Grant, type Protocol, refuseSsh } from './egress.ts';
import { isAddress, normaliseHost, parseAuthority, type Target } from './hosts.ts';
import { readHello, TLS_HANDSHAKE } from './tls-hello.ts';
import { type Refusal, refuse } from './verdict.ts';

/** What the first bytes through a tunnel show. */
export interface Opening {
  protocol: Protocol;
  serverName?: string | undefined;
}

const MAX_OPENING_BYTES = 64 * 1024;
const SSH_BANNER = 'SSH-';
const METHODS = ['GET ', 'HEAD ', 'POST ', 'PUT ', 'DELETE ', 'OPTIONS ', 'PATCH ', 'PROPFIND ', 'REPORT ', 'TRACE '];

const PLAIN_CONNECT = /^CONNECT ([a-z\d.-]{1,253}:\d{1,5}) HTTP\/1\.[01]\r\n(?:[A-Za-z-]+: [ -~]*\r\n)*\r\n$/;
const PLAIN_CONNECT_BYTES = 512;

/** The authority, if these bytes are a whole CONNECT as clients write it. No header of one changes what is done. */
export function readPlainConnect(bytes: Buffer): string | undefined {
  return bytes.length > PLAIN_CONNECT_BYTES ? undefined : PLAIN_CONNECT.exec(bytes.toString('latin1'))?.[1];
}

/** Undefined while more bytes are needed to tell. */
export function readOpening(bytes: Buffer): Opening | undefined {
  if (bytes[0] === TLS_HANDSHAKE) {
    const hello = readHello(bytes);
    if (hello.state === 'read') return { protocol: 'tls', serverName: hello.serverName };
    return hello.state === 'incomplete' && bytes.length < MAX_OPENING_BYTES ? undefined : { protocol: 'other' };
  }
  const start = bytes.toString('latin1', 0, 16);
  if (start.startsWith(SSH_BANNER)) return { protocol: 'ssh' };
  if (METHODS.some((method) => start.startsWith(method))) return { protocol: 'http' };
  return [SSH_BANNER, ...METHODS].some((word) => word.startsWith(start)) ? undefined : { protocol: 'other' };
}

/** Why a tunnel that was allowed may not go on as it has begun. Hosts share addresses, so the name inside must match. */
export function checkOpening(target: Target, grant: Grant, { protocol, serverName }: Opening): Refusal | undefined {
  if (!grant.tunnel.includes(protocol)) {
    if (protocol === 'ssh') return refuseSsh(target);
    return refuse(
      'protocol',
      `a tunnel to it must carry ${grant.tunnel.map((name) => name.toUpperCase()).join(' or ')}`,
    );
  }
  if (protocol !== 'tls' || isAddress(target.host)) return undefined;
  if (serverName === undefined) return refuse('wrong-name', 'the TLS hello names no server');
  if (serverName === target.host) return undefined;
  return checkName('the TLS hello', normaliseHost(serverName), target);
}

/** Why a plain request may not go to a target, given its `Host` header. One without is given the target's. */
export function checkHostHeader(target: Target, header: string | undefined): Refusal | undefined {
  return header === undefined ? undefined : checkName('the Host header', parseAuthority(header)?.host, target);
}

function checkName(where: string, name: string | undefined, target: Target): Refusal | undefined {
  return name === target.host ? undefined : refuse('wrong-name', `${where} names ${name ?? 'an invalid host'}`);
}
