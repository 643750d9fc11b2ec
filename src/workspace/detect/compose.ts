import { join } from 'node:path';
import { parse } from 'yaml';
import * as z from 'zod';
import { INSIDE } from '../../policy/inside.ts';
import { readUnfollowed } from '../../system/files.ts';
import type { Need } from './needs.ts';

const FILES = ['compose', 'docker-compose'].flatMap((name) =>
  ['yaml', 'yml', 'override.yaml', 'override.yml'].map((ending) => `${name}.${ending}`),
);
const MAX_BYTES = 256 * 1024;
/** Few enough that the user reads them all. */
const MAX_PORTS = 20;
/** SSH, an engine's API and Node's debugger run commands on the host. */
const NEVER_PROPOSED = [22, 2375, 2376, 9229, INSIDE.proxyPort];
const REACHES_LOOPBACK = ['', '0.0.0.0', '127.0.0.1', '::', '::1'];
const SHORT_SYNTAX = /^(?:\[?([\d.:a-f]*)\]?:)?(\d+):\d+(?:\/tcp)?$/;

const serviceSchema = z.object({ build: z.unknown().optional(), ports: z.array(z.unknown()) });
const fileSchema = z.object({ services: z.record(z.string(), z.unknown()) });
const longSyntax = z.object({
  published: z.union([z.string(), z.number()]),
  host_ip: z.string().default(''),
  protocol: z.literal('tcp').optional(),
});

/** The ports that the project's services publish on the host. */
export function composeNeeds(workspace: string): Need[] {
  const needs = FILES.flatMap((file) =>
    Object.entries(servicesIn(join(workspace, file))).flatMap(([name, definition]) => {
      const service = serviceSchema.safeParse(definition).data;
      // One that is built here is the project itself, which wants that port for its own server inside.
      if (!service || service.build !== undefined) return [];
      const source = `${file}, service ${name.replace(/[^\w.-]/g, '?').slice(0, 40)}`;
      const ports = service.ports.map(publishedPort).filter(isProposable);
      return ports.map((port): Need => ({ setting: 'egress.hostPorts', value: String(port), source }));
    }),
  );
  return needs.slice(0, MAX_PORTS);
}

function publishedPort(entry: unknown): number {
  const long = longSyntax.safeParse(entry).data;
  const short = typeof entry === 'string' && entry.length < 200 ? SHORT_SYNTAX.exec(withDefaults(entry)) : null;
  const [address = '', port = ''] = long
    ? [long.host_ip, withDefaults(String(long.published).slice(0, 200))]
    : (short?.slice(1) ?? []);
  return REACHES_LOOPBACK.includes(address) && /^\d+$/.test(port) ? Number(port) : 0;
}

function isProposable(port: number): boolean {
  return port >= 1 && port <= 65535 && !NEVER_PROPOSED.includes(port);
}

/** No variable is looked up: only its written default counts. */
function withDefaults(text: string): string {
  return text.replace(/\$\{\w+:?-([^}]*)\}/g, '$1');
}

/** A file that is not small, plain and sound has none. */
function servicesIn(path: string): Record<string, unknown> {
  try {
    const text = readUnfollowed(path, MAX_BYTES)?.toString() ?? '';
    return fileSchema.parse(parse(text, { merge: true, uniqueKeys: false, logLevel: 'error' })).services;
  } catch {
    return {};
  }
}
