import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname } from 'node:path';
import { compileFunction } from 'node:vm';

/*
 * V8 reads all of a bundle before it runs any, which is a third of a short command. So the build keeps what V8 made of
 * it. That lies in the installation, since it is code, and no sandbox can write there.
 */

const PARAMETERS = ['require', '__dirname'];

export function codeCachePath(bundle: string): string {
  return `${bundle}.cache`;
}

/** It serves only a Node that is started with the options of this one. */
export function makeCodeCache(bundle: string): Buffer {
  const source = readFileSync(bundle);
  const { cachedData } = compileFunction(source.toString(), PARAMETERS, { filename: bundle, produceCachedData: true });
  return Buffer.concat([sealOf(source), cachedData ?? Buffer.alloc(0)]);
}

/** Runs one of lea's programs, from its cache if that was made of this very text by this Node. */
export function runBundle(bundle: string): void {
  const source = readFileSync(bundle);
  const cachedData = readCache(bundle, sealOf(source));
  const run = compileFunction(source.toString(), PARAMETERS, { filename: bundle, ...(cachedData && { cachedData }) });
  run(createRequire(bundle), dirname(bundle));
}

function readCache(bundle: string, seal: Buffer): Buffer | undefined {
  try {
    const cache = readFileSync(codeCachePath(bundle));
    return cache.subarray(0, seal.length).equals(seal) ? cache.subarray(seal.length) : undefined;
  } catch {
    return undefined;
  }
}

/** V8 itself compares no more than the length of the text. */
function sealOf(source: Buffer): Buffer {
  return createHash('sha256').update(`${process.version} ${process.platform} ${process.arch}`).update(source).digest();
}
