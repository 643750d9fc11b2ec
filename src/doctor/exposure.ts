import { existsSync, lstatSync } from 'node:fs';
import { join } from 'node:path';
import { ok, warn } from '../backends/diagnosis.ts';
import { resolveCredentials } from '../config/credentials.ts';
import { PROVIDERS } from '../config/providers.ts';
import { loginPaths } from '../config/shipped-agents.ts';
import { kubeconfigOf } from '../integrations/kube/integration.ts';
import { EVERY_NAME, formatEntry } from '../policy/entries.ts';
import { looksSecret } from '../policy/environment.ts';
import { isWithin, lineage } from '../policy/paths.ts';
import { UPSTREAM_PROXY } from '../protocol/policy.ts';
import { homeFiles, homesDirectory } from '../sandbox/identity.ts';
import { currentEgress } from '../sandbox/proxy-policy.ts';
import { allSandboxFiles } from '../sandbox/record.ts';
import { SecretStore } from '../secrets/store.ts';
import { namesIn } from '../system/files.ts';
import type { Check, Examination } from './groundwork.ts';

export const checkAllowlist: Check = ({ caller, target, resolved }) => {
  if (!resolved) return [];
  const { allow, internal, gitSsh, hostPorts } = currentEgress(caller.paths, target);
  const entries = [...new Set([allow, internal, gitSsh, hostPorts].flat().map(formatEntry))];
  if (!entries.includes(EVERY_NAME)) return [ok('egress.allowlist', `Allowed: ${entries.join(', ')}.`)];
  return [
    warn(
      'egress.allowlist',
      'The allowlist has *, so an agent can send your code anywhere.',
      "Run: lea egress deny '*'",
    ),
  ];
};

/** By path, never by value. */
export const checkReadable: Check = ({ caller: { paths }, resolved }) => {
  const homes = namesIn(homesDirectory(paths)).map((name) => homeFiles(paths, name).home);
  const logins = loginPaths();
  const files = homes.flatMap((home) => logins.map((path) => join(home, path)).filter((path) => exists(home, path)));
  const { passthrough = [], set = {} } = resolved?.settings.env ?? {};
  const variables = [...passthrough, ...Object.keys(set)].filter(looksSecret).map((name) => `the variable ${name}`);
  const tokens = allSandboxFiles(paths)
    .map(kubeconfigOf)
    .filter(existsSync)
    .map((path) => `${path}, a view-only Kubernetes token`);
  const readable = [...files, ...tokens, ...variables];
  if (readable.length === 0) return [ok('credentials.readable', 'No sandbox holds a login that lea knows of.')];
  const kubeFix = tokens.length > 0 ? ' To take a Kubernetes token away, delete its file.' : '';
  const fix = `Where that matters, log out inside the sandbox, and give lea a key instead.${kubeFix}`;
  return [warn('credentials.readable', `An agent can read:${list(readable)}`, fix)];
};

export const checkUsable: Check = (examination) => {
  const usable = usableKeys(examination);
  return [
    ok(
      'credentials.usable',
      usable.length === 0 ? 'lea holds no key.' : `An agent can use, but not read:${list(usable)}`,
    ),
  ];
};

function usableKeys({ caller, resolved }: Examination): string[] {
  const stored = new SecretStore(caller.paths.state)
    .list()
    .map(({ name }) => `${name}, in ${join(caller.paths.state, 'keys')}`);
  if (!resolved) return stored;
  const { routes, secrets } = resolveCredentials(resolved, caller.env);
  const brought = Object.keys(secrets).map((name) => {
    if (name === UPSTREAM_PROXY) return 'egress.upstreamProxy, in the settings';
    return `${name}, in ${routes[name]?.origin === 'settings' ? 'the settings' : PROVIDERS[name]?.keyVariable}`;
  });
  const fetched = Object.entries(routes).flatMap(([name, { source }]) => (source ? `${name}, from a program` : []));
  return [...stored, ...brought, ...fetched];
}

/** The home is hostile, so nothing in it is opened, and no link in it is followed. */
function exists(home: string, path: string): boolean {
  const steps = lineage(path)
    .filter((step) => isWithin(step, home))
    .reverse();
  return steps.every((step) => {
    const stats = lstatSync(step, { throwIfNoEntry: false });
    return step === path ? stats !== undefined : stats?.isDirectory();
  });
}

function list(items: string[]): string {
  return items.map((item) => `\n${item}`).join('');
}
