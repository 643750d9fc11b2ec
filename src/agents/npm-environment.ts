import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import type { DownloadProxy } from '../config/upstream.ts';
import type { Environment, HostEnvironment } from '../policy/environment.ts';
import { ifPresent } from '../system/files.ts';
import { SYSTEM_PATH } from '../system/programs.ts';

export interface NpmAccess {
  env: HostEnvironment;
  authorities: string[];
  proxy: DownloadProxy | undefined;
}

// What npm needs to find the user's registry. Keys for other things stay out of its reach.
const NPM_VARIABLES =
  /^(HOME|TMPDIR|NPM_TOKEN|NODE_AUTH_TOKEN|NODE_EXTRA_CA_CERTS|(https?|no)_proxy|npm_config_(registry|cafile|userconfig|cache))$/i;

/** The environment in which the host's npm runs in `cwd`. The authorities, if any, are written to `certificateFile`. */
export async function npmEnvironment(
  npm: string,
  access: NpmAccess,
  cwd: string,
  certificateFile: string,
): Promise<HostEnvironment> {
  const { authorities, proxy } = access;
  const env: HostEnvironment = {
    ...Object.fromEntries(Object.entries(access.env).filter(([name]) => NPM_VARIABLES.test(name))),
    PATH: `${dirname(process.execPath)}:${SYSTEM_PATH}`,
    ...(proxy && proxySettings(proxy)),
  };
  if (authorities.length === 0) return env;

  // npm reads one file, its cafile or else Node's, so the authorities join whichever is in force.
  const asked = await promisify(execFile)(npm, ['config', 'get', 'cafile'], { cwd, env }).catch(() => undefined);
  const cafile = textOf(asked?.stdout.trim());
  writeFileSync(certificateFile, [...authorities, cafile ?? textOf(env.NODE_EXTRA_CA_CERTS) ?? ''].join('\n'));
  if (cafile === undefined) return { ...env, NODE_EXTRA_CA_CERTS: certificateFile };
  return { ...env, NPM_CONFIG_CAFILE: certificateFile, npm_config_cafile: certificateFile };
}

/** npm prints `null` for a setting that it lacks. */
function textOf(path: string | undefined): string | undefined {
  return path && path !== 'null' ? ifPresent(() => readFileSync(path, 'utf8')) : undefined;
}

/** Variables, since arguments are public; and no log file, which could quote the login. */
function proxySettings({ url, direct }: DownloadProxy): Environment {
  return {
    npm_config_proxy: url.href,
    npm_config_https_proxy: url.href,
    npm_config_noproxy: direct,
    npm_config_logs_max: '0',
  };
}
