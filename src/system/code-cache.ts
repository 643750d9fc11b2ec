import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Script } from 'node:vm';
import { writeAtomic } from './files.ts';

/** A bundle is one function expression, and ends with a comment that holds its digest. */
export type Bundle = (require: NodeJS.Require, directory: string) => void;

const DIGEST_LENGTH = 16;
const CHECKSUM_BYTES = 32;

/**
 * Compiles a bundle, from V8's bytecode if an earlier start for the same `purpose` has left that. A cache holds only
 * the functions which that start called, since unpacking the rest would cost as much as it saves.
 *
 * Bytecode is code, so it lies beside the bundle, where only those who could change the bundle can write. Any trouble
 * with it costs only time.
 */
export function loadBundle(filename: string, purpose: string): Bundle {
  const source = readFileSync(filename, 'utf8');
  // V8 compares no more than the length of the source.
  const name = [source.trimEnd().slice(-DIGEST_LENGTH), process.version, process.arch, purpose].join('-');
  const path = join(dirname(filename), 'cache', name);

  const cachedData = quietly(() => readIntact(path));
  const script = new Script(source, { filename, ...(cachedData && { cachedData }) });
  if (!cachedData || script.cachedDataRejected) {
    // A start that failed has called too little.
    process.once('exit', (code) => code === 0 && quietly(() => isOwn(filename) && save(path, script)));
  }
  return script.runInThisContext();
}

/** Under sudo, lea must not leave files in a user's installation that its next upgrade cannot remove. */
function isOwn(path: string): boolean {
  return statSync(path).uid === process.getuid?.();
}

/** V8 does not check what it is given for damage, and crashes on it. */
function readIntact(path: string): Buffer | undefined {
  const stored = readFileSync(path);
  const bytecode = stored.subarray(CHECKSUM_BYTES);
  return checksumOf(bytecode).equals(stored.subarray(0, CHECKSUM_BYTES)) ? bytecode : undefined;
}

function checksumOf(bytecode: Buffer): Buffer {
  return createHash('sha256').update(bytecode).digest();
}

function save(path: string, script: Script): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o755 });
  const bytecode = script.createCachedData();
  writeAtomic(path, Buffer.concat([checksumOf(bytecode), bytecode]), { mode: 0o644 });
}

function quietly<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}
