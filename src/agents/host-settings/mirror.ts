import { existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, rmSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as z from 'zod';
import { codeOf } from '../../errors.ts';
import { INDEX_SUFFIX } from '../../protocol/seed.ts';
import { digest } from '../../system/digest.ts';
import { ifPresent, readReplaceable, writeAtomic, writeStored } from '../../system/files.ts';
import type { Omission } from './clean.ts';
import type { MirrorContents } from './contents.ts';
import type { HostFile } from './scan.ts';
import { type Translation, translate } from './translate.ts';

const ledgerSchema = z.object({
  version: z.literal(1),
  /** For each file, a digest of what it was made from and one of what it holds. */
  files: z.record(z.string(), z.object({ stamp: z.string(), content: z.string() })),
});

type Ledger = z.infer<typeof ledgerSchema>['files'];

/** Brings a mirror up to date, reading only the files that have changed. No sandbox can write to it. */
export function updateMirror(mirror: string, ledgerFile: string, contents: MirrorContents, translation: Translation) {
  const before = readReplaceable(ledgerFile, ledgerSchema)?.files;
  if (before === undefined) rmSync(mirror, { recursive: true, force: true });
  const wanted = new Set(contents.files.map(({ name }) => name));
  for (const name of Object.keys(before ?? {})) if (!wanted.has(name)) remove(mirror, name);

  const after: Ledger = {};
  const omissions: Omission[] = [];
  const terms = JSON.stringify(translation);
  for (const file of contents.files) {
    const { name, path, stats } = file;
    const to = join(mirror, name);
    const stamp = () => digest(terms, `${path} ${stats.ino} ${stats.size} ${stats.ctimeMs}`, stateOf(to));
    const known = before?.[name];
    const outcome = known?.stamp === stamp() ? known : copy(file, to, translation);
    if ('content' in outcome) {
      after[name] = { stamp: outcome === known ? known.stamp : stamp(), content: outcome.content };
    } else {
      remove(mirror, name);
      omissions.push({ what: name.replace(/^\w+\//, ''), why: outcome.why });
    }
  }

  for (const [name, text] of Object.entries(contents.documents)) {
    const content = text === undefined ? undefined : translate(Buffer.from(text), translation);
    if (content) write(join(mirror, name), content);
  }
  write(join(mirror, `copied${INDEX_SUFFIX}`), Buffer.from(JSON.stringify(indexOf(after, 'copied/'))));
  const ledger = { version: 1, files: after };
  if (JSON.stringify(after) !== JSON.stringify(before)) writeStored(ledgerFile, ledger);
  return omissions;
}

function copy({ path, stats }: HostFile, to: string, translation: Translation): { content: string } | { why: string } {
  try {
    const content = translate(readFileSync(path), translation);
    if (content === undefined) return { why: "holds one of lea's keys" };
    const mode = stats.mode & 0o100 ? 0o700 : 0o600;
    mkdirSync(dirname(to), { recursive: true });
    writeAtomic(to, content, { mode });
    return { content: digest(content, String(mode)) };
  } catch (error) {
    return { why: `cannot be copied (${codeOf(error)})` };
  }
}

/** Differs once a copy has been damaged or deleted, so that it is made again. */
function stateOf(copy: string): string {
  const stats = ifPresent(() => statSync(copy));
  return `${stats?.size} ${stats?.mtimeMs}`;
}

function indexOf(ledger: Ledger, prefix: string): Record<string, string> {
  const entries = Object.entries(ledger).filter(([name]) => name.startsWith(prefix));
  return Object.fromEntries(entries.map(([name, { content }]) => [name.slice(prefix.length), content]));
}

function write(path: string, content: Buffer): void {
  if (ifPresent(() => readFileSync(path))?.equals(content)) return;
  mkdirSync(dirname(path), { recursive: true });
  writeAtomic(path, content);
}

/** Takes the directories that it leaves empty too, since a file may be about to get one's name. */
function remove(mirror: string, name: string): void {
  rmSync(join(mirror, name), { force: true });
  for (let parent = dirname(name); parent !== '.'; parent = dirname(parent)) {
    const path = join(mirror, parent);
    if (existsSync(path) && readdirSync(path).length === 0) rmdirSync(path);
  }
}
