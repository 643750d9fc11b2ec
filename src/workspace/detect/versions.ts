import { lstatSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { codeOf } from '../../errors.ts';
import { isWithin, lineage } from '../../policy/paths.ts';
import { readUnfollowed } from '../../system/files.ts';
import { realPath } from '../../system/links.ts';
import { VERSION_FILES, type VersionFile, type Written } from './version-files.ts';

/** A version that a project asks for. All of it is safe to print, and without a `problem`, to hand to a program. */
export interface Declared extends Written {
  /** Relative to the workspace. */
  file: string;
  /** What the package manager's download must hash to, like `sha512.HEX`. */
  hash?: string;
  /** Why it cannot be used. `version` is empty if the file could not be read, and `tool` too if it could be any. */
  problem?: string;
}

const MAX_BYTES = 1024 * 1024;
/** Of one file. */
const MAX_TOOLS = 50;
const NAME = /^[a-z0-9][a-z0-9_.-]{0,63}$/;
// No slash or colon, by which mise and npm would take it for a path, a repository or an address.
const VERSION = /^[A-Za-z0-9][\w.+-]{0,63}$/;
const NODE_SERIES = /^lts\/[a-z]{1,20}$/;
const HASHED = /^(.*?)\+((?:sha|md)\d*\b.*)$/i;
const HASH = /^sha(?:1|224|256|384|512)\.[0-9a-f]{40,128}$/;
const TOOL_ALIASES = new Map([
  ['nodejs', 'node'],
  ['golang', 'go'],
]);
const NODE_ALIASES = new Map([
  ...['node', 'stable', 'current'].map((name) => [name, 'latest'] as const),
  ['lts/*', 'lts'],
]);

/**
 * What the files in `directory`, and above it as far as the workspace's root, declare. For each tool the first
 * decides. The files are read as data, and no link is followed.
 */
export function declaredVersions(workspace: string, directory = workspace): Declared[] {
  return lineage(directory)
    .filter((path) => isWithin(path, workspace))
    .flatMap((path) => {
      const found = VERSION_FILES.flatMap((kind) => declaredIn(workspace, join(path, kind.name), kind));
      // One of Node's two files is often a link to the other.
      const isSettled = (tool: string) => found.some((other) => other.tool === tool && !other.problem);
      return found.filter(({ tool, version }) => version !== '' || !isSettled(tool));
    });
}

function declaredIn(workspace: string, path: string, { tool = '', read }: VersionFile): Declared[] {
  const unread = (problem: string) => [{ file: fileOf(), tool, version: '', problem }];
  const fileOf = () => printable(relative(workspace, path), 200);
  try {
    const stats = lstatSync(path, { throwIfNoEntry: false });
    if (!stats || stats.isDirectory()) return [];
    if (
      stats.isSymbolicLink() ||
      realPath(dirname(path)) !== join(realPath(workspace), relative(workspace, dirname(path)))
    )
      return unread('lea follows no link to it');
    const bytes = readUnfollowed(path, MAX_BYTES);
    if (bytes === undefined) return unread('it is not a small, plain file');
    const written = read(legacyHookDecode(bytes).replace(/\r\n?/g, '\n'));
    if (written.length > MAX_TOOLS) return unread(`it names more than ${MAX_TOOLS} tools`);
    return written.map((one) => ({ file: fileOf(), ...vetted(one) }));
  } catch (error) {
    if (codeOf(error) === 'ENOTDIR') return [];
    return unread(codeOf(error) === 'EACCES' ? 'it cannot be read' : 'it is not well formed');
  }
}

function vetted(written: Written): Omit<Declared, 'file'> {
  const name = written.tool.replace(/^core:/, '');
  const tool = TOOL_ALIASES.get(name) ?? name;
  const [, plain = written.version, hash] = HASHED.exec(written.version) ?? [];
  const version = normalVersion(tool, plain.trim());
  const { components = [], targets = [] } = tool === 'rust' ? written : {};
  const refused = (problem: string) => ({ tool: printable(tool, 64), version: printable(version, 64), problem });
  if (!NAME.test(tool)) return refused("lea fetches only tools that mise's registry has under a plain name");
  if (!VERSION.test(version) && !(tool === 'node' && NODE_SERIES.test(version)))
    return refused('that is not a version that lea can fetch');
  if (hash && !HASH.test(hash)) return refused('the hash after its + is not well formed');
  const extras = [...components, ...targets];
  if (extras.length > MAX_TOOLS || !extras.every((extra) => NAME.test(extra)))
    return refused('its components and targets are not plain names');
  return { tool, version, ...(hash && { hash }), ...(extras.length > 0 && { components, targets }) };
}

function normalVersion(tool: string, version: string): string {
  const plain = version.replace(/^(?:prefix:)?(?:v|go|c?python[-@]?)?(?=\d)/i, '').replace(/(?<=\d)(\.[x*]){1,2}$/, '');
  return tool === 'node' ? (NODE_ALIASES.get(plain.toLowerCase()) ?? plain.toLowerCase()) : plain;
}

function printable(text: string, most: number): string {
  return text.slice(0, most).replace(/[^\p{L}\p{N} -~]/gu, '?');
}
