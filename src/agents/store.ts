import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import type { AgentName } from '../config/names.ts';
import { agentStore, lockPath, type Paths } from '../config/paths.ts';
import type { Settings } from '../config/schema.ts';
import { LeaError } from '../errors.ts';
import { INSIDE } from '../policy/inside.ts';
import { telling, withLock } from '../system/lock.ts';
import { findProgram } from '../system/programs.ts';
import type { Reporter } from '../system/reporter.ts';
import { AGENTS } from './catalogue.ts';
import { type NpmAccess, npmEnvironment } from './npm-environment.ts';

export interface Installer extends NpmAccess {
  paths: Paths;
  report: Reporter;
}

/** An npm package for the store. */
export interface Stocked {
  /** Its name in the store. */
  name: string;
  title: string;
  package: string;
  version: string;
  /** What must have come, under `node_modules`. */
  program: string;
  /** What to do if it cannot be had. */
  fix: string;
}

/** Installs an agent unless the store has it. Gives its `node_modules`, as a sandbox sees it. */
export async function ensureAgent(
  installer: Installer,
  name: AgentName,
  settings: Settings,
  workspace: string,
): Promise<string> {
  const agent = AGENTS[name];
  const version = versionOf(name, settings);
  const fix = `Check that npm can reach its registry, and that agents.${name}.version names a recent release.`;
  const stocked = {
    name,
    title: agent.title,
    package: agent.package,
    version,
    program: agent.program(process.arch),
    fix,
  };
  return `${INSIDE.agents}/${await ensureStocked(installer, stocked, workspace)}`;
}

/** Installs a package unless the store has it. Gives its `node_modules`, relative to the store. */
export async function ensureStocked(installer: Installer, stocked: Stocked, workspace: string): Promise<string> {
  const { paths, report } = installer;
  const entry = stockedEntry(stocked);
  const destination = join(agentStore(paths), entry);

  const installOnce = async () => {
    if (existsSync(destination)) return;
    report.note(`installing ${stocked.title} ${stocked.version}`);
    await install(installer, stocked, destination, workspace);
  };
  if (!existsSync(destination)) {
    await withLock(lockPath(paths, 'agents'), installOnce, telling(report, 'install an agent'));
  }
  return `${entry}/node_modules`;
}

/** Its name in the store. */
export function agentEntry(name: AgentName, settings: Settings): string {
  return stockedEntry({ name, version: versionOf(name, settings) });
}

export function stockedEntry({ name, version }: Pick<Stocked, 'name' | 'version'>): string {
  return `${name}-${version}-${process.arch}`;
}

function versionOf(name: AgentName, { agents }: Settings): string {
  return agents[name].version === 'pinned' ? AGENTS[name].pinned : agents[name].version;
}

/** The host's npm downloads, so the user's registry settings apply. It runs none of the packages' scripts. */
async function install(installer: Installer, stocked: Stocked, destination: string, workspace: string) {
  const { paths, env } = installer;
  const { title, version, fix } = stocked;
  const nodeDirectory = dirname(process.execPath);
  const npm = findProgram('npm', `${nodeDirectory}:${env.PATH ?? ''}`, [workspace]);
  if (!npm) throw new LeaError(`npm is needed to install ${title}, and was not found.`, 'Put npm on PATH.');

  // Outside the store, so that no sandbox sees half an agent.
  const staging = join(paths.state, 'agent-download');
  rmSync(staging, { recursive: true, force: true });
  mkdirSync(staging, { recursive: true });
  writeFileSync(join(staging, 'package.json'), JSON.stringify({ dependencies: { [stocked.package]: version } }));
  const platform = ['--os=linux', `--cpu=${process.arch}`, '--libc=glibc'];
  const certificateFile = `${staging}.pem`;
  try {
    const args = ['install', '--ignore-scripts', '--include=optional', '--no-audit', '--no-fund', '--loglevel=error'];
    await promisify(execFile)(npm, [...args, ...platform], {
      cwd: staging,
      env: await npmEnvironment(npm, installer, staging, certificateFile),
    }).catch((error: { stderr?: string }) => {
      const said = (error.stderr ?? '')
        .replace(/\/\/\S*@/g, '//')
        .trim()
        .split('\n')
        .slice(0, 4)
        .join('\n');
      throw new LeaError(`npm could not install ${title} ${version}:\n${said}`, fix);
    });
    if (!existsSync(join(staging, 'node_modules', stocked.program))) {
      throw new LeaError(`${title} ${version} came without its program for Linux on ${process.arch}.`, fix);
    }
    mkdirSync(dirname(destination), { recursive: true });
    renameSync(staging, destination);
  } finally {
    rmSync(certificateFile, { force: true });
    rmSync(staging, { recursive: true, force: true });
  }
}
