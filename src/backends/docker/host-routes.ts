import { execFile } from 'node:child_process';
import { getServers } from 'node:dns';
import { readFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { promisify } from 'node:util';
import { ifPresent } from '../../system/files.ts';
import { findProgram, SYSTEM_PATH } from '../../system/programs.ts';

/** The addresses and ranges that the host already uses: its routes, its interfaces and its resolvers. */
export async function hostClaims(): Promise<string[]> {
  const interfaces = Object.values(networkInterfaces()).flatMap((addresses) => addresses ?? []);
  // Behind systemd's stub resolver, the real ones are in this file.
  const upstream = ifPresent(() => readFileSync('/run/systemd/resolve/resolv.conf', 'utf8')) ?? '';
  return [
    ...(await routes()),
    ...interfaces.map(({ cidr, address }) => cidr ?? address),
    ...getServers().map((server) => server.replace(/:\d+$/, '')),
    ...(upstream.match(/(?<=^nameserver )\S+/gm) ?? []),
  ];
}

async function routes(): Promise<string[]> {
  if (process.platform === 'darwin') return parseRoutes(await output('/usr/sbin/netstat', ['-rn', '-f', 'inet']));
  // VPNs keep their routes in tables of their own, which /proc does not show.
  const ip = findProgram('ip', SYSTEM_PATH);
  if (ip) return parseRoutes(await output(ip, ['-4', 'route', 'show', 'table', 'all']));
  return parseProcRoutes(ifPresent(() => readFileSync('/proc/net/route', 'utf8')) ?? '');
}

async function output(program: string, args: string[]): Promise<string> {
  return (await promisify(execFile)(program, args, { env: {}, maxBuffer: 64 * 1024 * 1024 })).stdout;
}

/** Reads the destinations that `ip route` and `netstat -rn` print. The latter drops trailing zeros: `10.8/16`, `10`. */
export function parseRoutes(text: string): string[] {
  return [...text.matchAll(/^(?:[a-z]+ )?(\d+(?:\.\d+){0,3})(?:\/(\d+))?\s/gm)].map(([, address = '', prefix]) => {
    const octets = address.split('.');
    return `${[...octets, '0', '0', '0'].slice(0, 4).join('.')}/${prefix ?? octets.length * 8}`;
  });
}

export function parseProcRoutes(text: string): string[] {
  return [...text.matchAll(/^\S+\t([0-9A-F]{8})(?:\t\S+){5}\t([0-9A-F]{8})/gm)].map(([, address = '', mask = '']) => {
    const prefix = Number.parseInt(mask, 16).toString(2).replaceAll('0', '').length;
    return `${[...Buffer.from(address, 'hex').reverse()].join('.')}/${prefix}`;
  });
}
