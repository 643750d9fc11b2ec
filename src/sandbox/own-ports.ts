import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Paths } from '../config/paths.ts';
import { namesIn } from '../system/files.ts';
import { identify, isAlive } from '../system/processes.ts';

// Ports of the host's loopback on which lea itself listens. Each is an empty file, named after the port and its process.

const directoryOf = (paths: Paths) => join(paths.state, 'ports');

/** Closes a port to every sandbox, whatever the settings say, for as long as this process lives. */
export function claimPort(paths: Paths, port: number): void {
  const { pid, birth } = identify(process.pid);
  mkdirSync(directoryOf(paths), { recursive: true, mode: 0o700 });
  writeFileSync(join(directoryOf(paths), `${port}_${pid}_${birth}`), '');
}

export function ownPorts(paths: Paths): number[] {
  return namesIn(directoryOf(paths)).flatMap((name) => {
    const [port, pid, birth = ''] = name.split('_');
    if (isAlive({ pid: Number(pid), birth })) return Number(port);
    rmSync(join(directoryOf(paths), name), { force: true });
    return [];
  });
}
