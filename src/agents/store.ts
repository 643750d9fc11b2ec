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

/** Installs an agent unless the store has it. Gives its `node_modules`, as a sandbox sees it. */
export async function ensureAgent(
  installer: Installer,
  name: AgentName,
  settings: Settings,
  workspace: string,
): Promise<string> {
  const { paths, report } = installer;
  const { title, pinned } = AGENTS[name];
  const version = settings.agents[name].version === 'pinned' ? pinned : settings.agents[name].version;
  const entry = `${name}-${version}-${process.arch}`;
  const destination = join(agentStore(paths), entry);

  const installOnce = async () => {
    if (existsSync(destination)) return;
    report.note(`installing ${title} ${version}`);
    await install(installer, name, version, destination, workspace);
  };
  if (!existsSync(destination)) {
    await withLock(lockPath(paths, 'agents'), installOnce, telling(report, 'install an agent'));
  }
  return `${INSIDE.agents}/${entry}/node_modules`;
}

/** The host's npm downloads, so the user's registry settings apply. It runs none of the packages' scripts. */
async function install(installer: Installer, name: AgentName, version: string, destination: string, workspace: string) {
  const { paths, env } = installer;
  const agent = AGENTS[name];
  const nodeDirectory = dirname(process.execPath);
  const npm = findProgram('npm', `${nodeDirectory}:${env.PATH ?? ''}`, [workspace]);
  if (!npm) throw new LeaError(`npm is needed to install ${agent.title}, and was not found.`, 'Put npm on PATH.');

  // Outside the store, so that no sandbox sees half an agent.
  const staging = join(paths.state, 'agent-download');
  rmSync(staging, { recursive: true, force: true });
  mkdirSync(staging, { recursive: true });
  writeFileSync(join(staging, 'package.json'), JSON.stringify({ dependencies: { [agent.package]: version } }));
  const platform = ['--os=linux', `--cpu=${process.arch}`, '--libc=glibc'];
  const certificateFile = `${staging}.pem`;
  const fix = `Check that npm can reach its registry, and that agents.${name}.version names a recent release.`;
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
      throw new LeaError(`npm could not install ${agent.title} ${version}:\n${said}`, fix);
    });
    if (!existsSync(join(staging, 'node_modules', agent.program(process.arch)))) {
      throw new LeaError(`${agent.title} ${version} came without its program for Linux on ${process.arch}.`, fix);
    }
    mkdirSync(dirname(destination), { recursive: true });
    renameSync(staging, destination);
  } finally {
    rmSync(certificateFile, { force: true });
    rmSync(staging, { recursive: true, force: true });
  }
}
