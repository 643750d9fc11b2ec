import { basename, dirname, join, resolve } from 'node:path';
import { type ParseError, parse, printParseErrorCode } from 'jsonc-parser/lib/esm/main.js';
import { PROVIDERS } from '../../config/providers.ts';
import { decodeText } from '../../config/text-file.ts';
import { isTree, membersOf } from '../../config/tree.ts';
import { messageOf } from '../../errors.ts';
import { admitVariables } from '../../policy/passthrough.ts';
import { isWithin } from '../../policy/paths.ts';
import { shellWord } from '../../policy/text.ts';
import { trustVariables } from '../../policy/trust.ts';
import { GitFiles } from '../git/files.ts';

/* What a dev container's settings would be in lea's. Nothing here takes effect until the user has saved it. */

const DIRECTORY = '.devcontainer';
const MAX_BYTES = 256 * 1024;
const WEAKENS = "it could weaken the sandbox's walls";
const OWN_USER = 'a sandbox runs as you';
const REASONS: Record<string, string> = {
  ...Object.fromEntries(
    ['privileged', 'capAdd', 'securityOpt', 'runArgs', 'build.options'].map((key) => [key, WEAKENS]),
  ),
  ...Object.fromEntries(['remoteUser', 'containerUser', 'updateRemoteUserUID'].map((key) => [key, OWN_USER])),
  initializeCommand: 'it runs on the host',
  mounts: 'it would show files of the host; to do that yourself, see workspace.mounts',
  workspaceMount: 'the workspace is at its own path',
  workspaceFolder: 'the workspace is at its own path',
  dockerComposeFile: 'lea starts no services; see egress.hostPorts, or nested',
  customizations: 'it is for an editor',
  postAttachCommand: 'it is for an editor',
};
const COMMANDS = {
  onCreateCommand: 'once',
  updateContentCommand: 'once',
  postCreateCommand: 'once',
  postStartCommand: 'atStart',
};
const SAY_NOTHING = ['name', '$schema'];
const NEEDS_ENGINE = /\/docker-(in|outside-of|from)-docker\b/;

export type Value = string | number | boolean;

/** A setting, by its keys. For a list, `value` is an entry to add. */
export interface Wish {
  path: string[];
  value: Value | Record<string, Value>;
  /** The key that asks for it. */
  key: string;
}

export interface LeftOut {
  key: string;
  why: string;
}

export interface Devcontainer {
  /** From the workspace's root. */
  file: string;
  wishes: Wish[];
  leftOut: LeftOut[];
}

type Outcome = Wish | LeftOut;

/** The first in the order of the specification. The others are among what is left out. */
export function readDevcontainer(workspace: string): Devcontainer | undefined {
  const files = new GitFiles(workspace);
  const named = files.kind(DIRECTORY) === 'directory' ? files.names(DIRECTORY).slice(0, 100) : [];
  const candidates = [
    `${DIRECTORY}/devcontainer.json`,
    `${DIRECTORY}.json`,
    ...named.map((name) => `${DIRECTORY}/${name}/devcontainer.json`),
  ];
  const [file, ...others] = candidates.filter((path) => files.kind(path));
  if (file === undefined) return undefined;
  const outcomes = others.map((key): Outcome => ({ key, why: `lea reads only ${file}` }));
  try {
    outcomes.push(...translate(parseFile(files, file), workspace, join(workspace, dirname(file))));
  } catch (error) {
    outcomes.push({ key: 'all of it', why: messageOf(error).replace(/\.$/, '') });
  }
  return { file, wishes: outcomes.filter((one) => 'path' in one), leftOut: outcomes.filter((one) => 'why' in one) };
}

function parseFile(files: GitFiles, file: string): unknown {
  const text = decodeText(file, files.read(file, MAX_BYTES) ?? Buffer.alloc(0));
  const errors: ParseError[] = [];
  const value = parse(text, errors, { allowTrailingComma: true });
  const [first] = errors;
  if (!first && isTree(value)) return value;
  const line = text.slice(0, first?.offset ?? 0).split('\n').length;
  throw new Error(
    `line ${line} is not JSON of the right form (${first ? printParseErrorCode(first.error) : 'no object'})`,
  );
}

/** `directory` is what its paths are relative to. */
export function translate(settings: unknown, workspace: string, directory: string): Outcome[] {
  const known: Record<string, string> = Object.fromEntries(
    ['local', 'container'].flatMap((side) => [
      [`${side}WorkspaceFolder`, workspace],
      [`${side}WorkspaceFolderBasename`, basename(workspace)],
    ]),
  );
  // A variable of the host's is never read, so it has the value that it would have when unset.
  const expand = (text: string) =>
    text.replace(
      /\$\{(?:(?:localEnv|env):\w+:([^}]*)|(\w+))\}/g,
      (whole, fallback, name) => fallback ?? (Object.hasOwn(known, name) ? known[name] : whole),
    );
  const single = (key: string, path: string[], value: unknown): Outcome => {
    if (!['string', 'number', 'boolean'].includes(typeof value)) return { key, why: 'it has no plain value' };
    const expanded = typeof value === 'string' ? expand(value) : (value as Value);
    const variable = /\$\{(localEnv|env|containerEnv):[^}]*\}|\$\{devcontainerId\}/.exec(String(expanded))?.[0];
    return variable ? { key, why: `lea does not fill in ${variable}` } : { key, path, value: expanded };
  };
  const inWorkspace = (key: string, path: string[], value: unknown): Outcome => {
    const whole = resolve(directory, expand(String(value)));
    return isWithin(whole, workspace) ? single(key, path, whole) : { key, why: 'it lies outside the workspace' };
  };
  const feature = (name: string, given: unknown): Outcome => {
    const key = `features.${name}`;
    if (NEEDS_ENGINE.test(name)) return { key, why: `${WEAKENS}; for containers inside, see nested` };
    const place = /^\.{0,2}\//.test(name) ? inWorkspace(key, [], name) : single(key, [], name);
    const options = membersOf(typeof given === 'string' ? { version: given } : given).map(([option, value]) =>
      single(key, [option], value),
    );
    const fault = [place, ...options].find((one) => 'why' in one);
    if (fault || !('path' in place)) return fault ?? place;
    const value = Object.fromEntries(options.flatMap((one) => ('path' in one ? [[one.path[0], one.value]] : [])));
    return { key, path: ['image', 'features', String(place.value)], value };
  };

  const { build, ...rest } = Object.fromEntries(membersOf(settings));
  const members = [
    ...Object.entries(rest),
    ...membersOf(build).map(([name, value]) => [`build.${name}`, value] as const),
  ];
  const order = Object.keys(COMMANDS);
  return members
    .sort(([one], [other]) => order.indexOf(one) - order.indexOf(other))
    .flatMap(([key, value]): Outcome | Outcome[] => {
      if (SAY_NOTHING.includes(key)) return [];
      if (key === 'image') return single(key, ['image', 'base'], value);
      if (key === 'build.dockerfile' || key === 'dockerFile') return inWorkspace(key, ['image', 'dockerfile'], value);
      if (key === 'build.context' || key === 'context') return inWorkspace(key, ['image', 'context'], value);
      if (key === 'build.target') return single(key, ['image', 'target'], value);
      if (key === 'build.args')
        return membersOf(value).map(([name, text]) => single(`${key}.${name}`, ['image', 'args', name], text));
      if (key === 'features')
        return membersOf(value).flatMap(([name, options]) => (options === false ? [] : feature(name, options)));
      if (key === 'containerEnv' || key === 'remoteEnv') {
        return membersOf(value).map(([name, text]) => {
          const why = variableProblem(name);
          return why ? { key: `${key}.${name}`, why } : single(`${key}.${name}`, ['env', 'set', name], text);
        });
      }
      if (key === 'forwardPorts' || key === 'appPort') return [value].flat().map((port) => portOf(key, String(port)));
      if (Object.hasOwn(COMMANDS, key)) {
        return linesOf(value).map((line) =>
          /(^|[\s;&|(])sudo\s/.test(line)
            ? { key, why: 'it uses sudo; add system packages with lea install' }
            : single(key, ['setup', Reflect.get(COMMANDS, key)], line),
        );
      }
      return { key, why: Object.hasOwn(REASONS, key) ? String(REASONS[key]) : 'lea has no such setting' };
    });
}

function variableProblem(name: string): string | undefined {
  const names = Object.values(PROVIDERS).flatMap(({ keyVariable, baseUrlVariable }) => [keyVariable, baseUrlVariable]);
  const isOwn = [...names, ...Object.keys(trustVariables()), 'PATH'].includes(name.toUpperCase());
  const [refusal] = admitVariables({ names: [name], values: {} }, {}, { names: [], secrets: [] }).refused;
  return refusal?.reason ?? (isOwn ? 'lea sets it' : undefined);
}

function portOf(key: string, text: string): Outcome {
  const port = /^(?:localhost:|127\.0\.0\.1:)?(\d+(?::\d+)?)$/.exec(text)?.[1];
  return port
    ? { key, path: ['publish'], value: port }
    : { key: `${key}.${text}`, why: 'it is no port of the container itself' };
}

/** A line of shell, a program with its arguments, or several of those by name. */
function linesOf(command: unknown): string[] {
  if (isTree(command)) return Object.values(command).flatMap((one) => (isTree(one) ? [] : linesOf(one)));
  const line = Array.isArray(command) ? command.map((word) => shellWord(String(word))).join(' ') : command;
  return typeof line === 'string' && line.trim() !== '' ? [line] : [];
}
