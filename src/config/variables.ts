import { LeaError } from '../errors.ts';
import type { Environment, HostEnvironment } from '../policy/environment.ts';
import { type Layer, resolveLayers, type SourceKind } from './layers.ts';
import { LOCK_TOOLS } from './names.ts';
import { DEFAULTS } from './schema.ts';
import { treeWith, valueAt } from './tree.ts';

/** The setting that each variable stands for. */
export const VARIABLES: Readonly<Record<string, string>> = {
  LEA_BACKEND: 'backend',
  LEA_RUNTIME: 'runtime',
  LEA_AUTONOMY: 'autonomy',
  LEA_ALLOW_GATEWAY: 'allowGateway',
  LEA_NESTED: 'nested',
  LEA_SHELL: 'shellPath',
  LEA_EGRESS_ALLOW: 'egress.allow',
  LEA_INTERNAL_HOSTS: 'egress.internalHosts',
  LEA_GIT_SSH: 'egress.gitSsh',
  LEA_PASSTHROUGH_ENV: 'env.passthrough',
  LEA_LOCKSQL: 'locks',
  LEA_LOCKMQ: 'locks',
  LEA_LOCKFILE: 'locks',
  LEA_LOCKLOG: 'locks',
};

export function variableOf(setting: string): string | undefined {
  return Object.keys(VARIABLES).find((name) => VARIABLES[name] === setting);
}

export function settingVariables(env: HostEnvironment): Environment {
  return Object.fromEntries(
    Object.keys(VARIABLES).flatMap((name) => (env[name] === undefined ? [] : [[name, env[name]]])),
  );
}

/** An empty variable is an empty list, or else says nothing. A lock's variable changes the list that is `below`. */
export function variableLayers(
  name: string,
  text: string,
  kind: SourceKind,
  label: string,
  below: Layer[] = [],
): Layer[] {
  const path = VARIABLES[name]?.split('.');
  if (!path) return [];
  const value =
    path[0] === 'locks' ? switchLock(name, text.trim(), label, below) : convert(text.trim(), valueAt(DEFAULTS, path));
  return value === '' ? [] : [{ kind, values: treeWith(path, value), locate: () => label }];
}

export function splitList(text: string): string[] {
  return text
    .split(',')
    .map((item) => item.trim())
    .filter((item) => item !== '');
}

function switchLock(name: string, text: string, label: string, below: Layer[]): unknown {
  if (text === '') return text;
  const isOn = convert(text, false);
  if (typeof isOn !== 'boolean') throw new LeaError(`${label}: expected 1 or 0.`, `Set ${name} to 1 or 0.`);
  const before = resolveLayers(below).settings.locks;
  return LOCK_TOOLS.filter((tool) => (name === `LEA_${tool.toUpperCase()}` ? isOn : before.includes(tool)));
}

function convert(text: string, example: unknown): unknown {
  if (Array.isArray(example)) return splitList(text);
  if (typeof example !== 'boolean') return text;
  if (/^(1|true|yes|on)$/i.test(text)) return true;
  return /^(0|false|no|off)$/i.test(text) ? false : text;
}
