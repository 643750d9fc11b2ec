import { INSIDE } from '../../policy/inside.ts';
import type { Declared } from '../../workspace/detect/versions.ts';

interface Tool {
  /** The command that prints its version. */
  probe: [program: string, argument: string];
  /** The hosts that it comes from, where the default preset lacks them, and the preset that has them. */
  source?: { hosts: string[]; preset: string };
  /** Makes what it installs land on PATH. */
  variables?: Record<string, string>;
}

/** Only these are looked for in the sandbox, so that no file of the project's can name a program to run. */
export const TOOLS: ReadonlyMap<string, Tool> = new Map<string, Tool>([
  ...['node', 'npm', 'pnpm', 'yarn', 'bun', 'deno', 'uv', 'ruby'].map((name): [string, Tool] => [
    name,
    { probe: [name, '--version'] },
  ]),
  ['python', { probe: ['python3', '--version'] }],
  [
    'go',
    { probe: ['go', 'version'], source: { hosts: ['dl.google.com'], preset: 'go' }, variables: { GOBIN: INSIDE.bin } },
  ],
  [
    'rust',
    {
      probe: ['rustc', '--version'],
      source: { hosts: ['sh.rustup.rs', 'static.rust-lang.org'], preset: 'rust' },
      variables: { CARGO_INSTALL_ROOT: `${INSIDE.home}/.local` },
    },
  ],
]);

export function isPackageManager(tool: string): boolean {
  return ['npm', 'pnpm', 'yarn'].includes(tool);
}

/** Whether a version is the declared one, or of the declared series. A name such as `lts` is met by none. */
export function satisfies(version: string | null | undefined, declared: Pick<Declared, 'version'>): boolean {
  return `${version}.`.startsWith(`${declared.version}.`) && /^\d/.test(declared.version);
}

export function versionIn(output: string): string | null {
  return /\d+\.\d+[\w.+-]{0,40}/.exec(output)?.[0] ?? null;
}
