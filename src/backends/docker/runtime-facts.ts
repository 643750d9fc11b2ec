import { execFile } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, dirname, isAbsolute, join } from 'node:path';
import * as z from 'zod';
import { ifPresent } from '../../system/files.ts';
import { findProgram, SYSTEM_PATH } from '../../system/programs.ts';
import type { Runtime } from './runtime.ts';
import { type RuntimeFacts, settingOf } from './runtime-verdicts.ts';

export interface Surroundings {
  /** The engine's paths name files of this host. */
  isLocal: boolean;
  /** Directories that a sandbox can write. No program in them is run. */
  hostile: string[];
  daemonFile?: string;
  deadlineMs?: number;
}

const KATA_SETTINGS = ['/etc', '/opt/kata/share/defaults', '/usr/share/defaults'];

const daemonSchema = z.object({
  runtimes: z.record(
    z.string(),
    z.object({ runtimeType: z.string().optional(), options: z.record(z.string(), z.unknown()).optional() }),
  ),
});

export async function inspectRuntime(reported: Runtime, surroundings: Surroundings): Promise<RuntimeFacts> {
  const { isLocal, hostile, daemonFile = '/etc/docker/daemon.json', deadlineMs = 3000 } = surroundings;
  if (!isLocal) return {};
  const runtime = reported.path || reported.type ? reported : asRegistered(reported, daemonFile);
  const config = ifReadable(() => readConfig(runtime));
  const program = locate(programOf(runtime, config?.text ?? ''), hostile);
  return { config, banner: program && (await askVersion(program, deadlineMs)) };
}

/** An engine may give only the name of a runtime that is a containerd shim. */
function asRegistered(runtime: Runtime, daemonFile: string): Runtime {
  const daemon = ifReadable(() => daemonSchema.parse(JSON.parse(readText(daemonFile))));
  const { runtimeType: type, options = {} } = daemon?.runtimes[runtime.name] ?? {};
  return { ...runtime, type, options };
}

function programOf({ family, path, type }: Runtime, config: string): string | undefined {
  if (path || !type) return path;
  if (family === 'gvisor') return settingOf(`[top]\n${config}`, 'top', 'binary_name')?.slice(1, -1) ?? 'runsc';
  return type.replace(/^io\.containerd\.([\w-]+)\.(v\d+)$/, 'containerd-shim-$1-$2');
}

function locate(program: string | undefined, hostile: string[]): string | undefined {
  if (!program) return undefined;
  if (isAbsolute(program)) return findProgram(basename(program), dirname(program), hostile);
  return program.includes('/') ? undefined : findProgram(program, SYSTEM_PATH, hostile);
}

function askVersion(program: string, timeout: number): Promise<string | undefined> {
  const options = { cwd: '/', env: { PATH: SYSTEM_PATH }, timeout, killSignal: 'SIGKILL' } as const;
  return new Promise((resolve) => {
    execFile(program, ['--version'], options, (error, stdout) => resolve(error ? undefined : stdout));
  });
}

function readConfig(runtime: Runtime): RuntimeFacts['config'] {
  const path = runtime.options.ConfigPath ?? defaultConfig(runtime);
  if (typeof path !== 'string' || !isAbsolute(path)) return undefined;
  const directory = join(dirname(path), 'config.d');
  const dropIns = (runtime.family === 'kata' && ifPresent(() => readdirSync(directory))) || [];
  return { path, text: [path, ...dropIns.sort().map((name) => join(directory, name))].map(readText).join('\n') };
}

function defaultConfig({ family, path, type }: Runtime): string | undefined {
  const program = path || type;
  if (family !== 'kata' || !program) return undefined;
  const file = join('kata-containers', program.includes('runtime-rs') ? 'runtime-rs' : '', 'configuration.toml');
  return KATA_SETTINGS.map((directory) => join(directory, file)).find(existsSync);
}

/** Opening a FIFO would wait for ever. */
function readText(path: string): string {
  if (!statSync(path).isFile()) throw new Error(`${path} is not a file`);
  return readFileSync(path, 'utf8');
}

/** These files are root's, and may be closed to the user. The verdict then says that it cannot be checked. */
function ifReadable<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
