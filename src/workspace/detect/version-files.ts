import { parse } from 'smol-toml';
import * as z from 'zod';

/** A tool and its version, as a file has them. */
export interface Written {
  tool: string;
  version: string;
  /** Rust's additions to a toolchain. */
  components?: string[];
  targets?: string[];
}

export interface VersionFile {
  name: string;
  /** The only tool that it can be about. */
  tool?: string;
  /** Throws if the text is not in the file's format. */
  read(text: string): Written[];
}

const names = z.union([z.array(z.string()), z.string().transform((text) => text.split(/\s*,\s*/))]).default([]);
const extras = { components: names, targets: names };
const miseEntry = z.union([
  z.string().transform((version) => ({ version })),
  z.object({ version: z.string(), ...extras }),
]);
const miseFile = z.object({ tools: z.record(z.string(), z.unknown()).default({}) });
const rustFile = z.object({
  toolchain: z.object({ channel: z.string().optional(), path: z.string().optional(), ...extras }),
});

/** Within one directory the first decides, as in mise. */
export const VERSION_FILES: VersionFile[] = [
  ...[
    '.mise.local.toml',
    'mise.local.toml',
    '.mise.toml',
    'mise.toml',
    '.config/mise.toml',
    '.config/mise/config.toml',
  ].map((name) => ({ name, read: readMise })),
  { name: '.tool-versions', read: readToolVersions },
  ...['.nvmrc', '.node-version'].map((name) => ({ name, tool: 'node', read: firstLine('node') })),
  { name: 'package.json', read: readPackageManager },
  { name: '.python-version', tool: 'python', read: firstLine('python') },
  ...['rust-toolchain', 'rust-toolchain.toml'].map((name) => ({ name, tool: 'rust', read: readRust })),
  { name: 'go.mod', tool: 'go', read: readGo },
];

function linesOf(text: string): string[] {
  return text
    .split('\n')
    .map((line) => line.replace(/#.*/, '').trim())
    .filter(Boolean);
}

/** nvm allows lines of `key=value` beside the version. */
function firstLine(tool: string): VersionFile['read'] {
  return (text) => {
    const version = linesOf(text).find((line) => !/^\w+\s*=/.test(line));
    return version === undefined
      ? []
      : [{ tool, version: tool === 'python' ? version.replace(/[\s:].*/, '') : version }];
  };
}

function readToolVersions(text: string): Written[] {
  return linesOf(text).map((line) => {
    const [tool = '', version = ''] = line.split(/\s+/);
    return { tool, version };
  });
}

/** Only `[tools]` is read: the rest can hold commands. */
function readMise(text: string): Written[] {
  return Object.entries(miseFile.parse(parse(text)).tools).map(([tool, value]) => ({
    tool,
    ...(miseEntry.safeParse([value].flat()[0]).data ?? { version: '' }),
  }));
}

function readPackageManager(text: string): Written[] {
  // Most have none, and are then not lea's to judge.
  if (!text.includes('"packageManager"')) return [];
  const { packageManager } = JSON.parse(text);
  if (typeof packageManager !== 'string' || packageManager === '') return [];
  const [tool = '', ...version] = packageManager.trim().split('@');
  return [{ tool, version: version.join('@') }];
}

function readRust(text: string): Written[] {
  if (!text.includes('=')) return firstLine('rust')(text);
  const { channel, path, components, targets } = rustFile.parse(parse(text)).toolchain;
  const version = path === undefined ? channel : `path:${path}`;
  return version === undefined ? [] : [{ tool: 'rust', version, components, targets }];
}

/** The `go` line is only a minimum, which Go itself keeps to. */
function readGo(text: string): Written[] {
  const version = /^[ \t]*toolchain[ \t]+"?([^\s"/]+)/m.exec(text)?.[1];
  return version === undefined || version === 'default' ? [] : [{ tool: 'go', version }];
}
