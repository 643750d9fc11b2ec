import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { lineage } from '../policy/paths.ts';

declare const BUILD_ID: string | undefined;

/** The digest of the sources that this program was built from. Tests run them unbundled. */
export const BUILD = typeof BUILD_ID === 'string' ? BUILD_ID : 'unbundled';

const here = import.meta.dirname;

/** The directory that lea is installed in. */
export const INSTALLATION = lineage(here).find((directory) => existsSync(join(directory, 'package.json'))) ?? here;

export function installed(...path: string[]): string {
  return join(INSTALLATION, ...path);
}

/** The programs that a client of a monitor is made of, which a sandbox must not be able to change. */
export interface Client {
  node: string;
  /** The file that it was started as. */
  main: string | undefined;
  installation: string;
}

export function thisClient(): Client {
  return { node: process.execPath, main: process.argv[1], installation: INSTALLATION };
}

/**
 * For a program that mostly idles. V8 would keep 32 MB for its young generation and more for each of its threads, and
 * would let garbage grow to three times what is in use.
 */
export const FRUGAL_NODE = ['--max-semi-space-size=1', '--v8-pool-size=1', '--heap-growing-percent=30'];
/** The guest only passes bytes on, and the optimising compiler takes several MB once it has run. */
export const GUEST_NODE = [...FRUGAL_NODE, '--no-opt'];
/**
 * From a container's memory limit V8 would choose 1 MB, and most connections would outlive such a young generation. And
 * a burst would have it make their objects old from the start, where they keep closed sockets in memory.
 */
export const PROXY_NODE = ['--max-semi-space-size=8', '--v8-pool-size=1', '--no-allocation-site-pretenuring'];
