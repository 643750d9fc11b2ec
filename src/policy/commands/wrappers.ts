import { posix } from 'node:path';
import table from '../../../config/commands.json' with { type: 'json' };
import { programName } from './call.ts';
import { splitFind } from './find.ts';
import { type Arg, descend, isLiteral, noteUnknown, type Reading } from './steps.ts';

type ReadLine = (line: string, reading: Reading) => void;

const MAX_DIRECTORIES = 32;
const SHELLS = ['sh', 'bash', 'dash', 'zsh', 'ksh'];
/** Each wrapper's options: those that stand alone, and those that take the next word. Any other is not guessed at. */
const WRAPPERS = new Map<string, [alone: RegExp, valued?: RegExp]>([
  ['env', [/^(-i|--ignore-environment)$/, /^(-u|--unset)$/]],
  ['command', [/^-p$/]],
  ['builtin', [/^--$/]],
  ['exec', [/^-c$/]],
  ['nohup', [/^--$/]],
  ['setsid', [/^-[fw]$/]],
  ['time', [/^-[pv]$/]],
  ['nice', [/^-n?-?\d+$/, /^-n$/]],
  ['stdbuf', [/^-[ioe]\w+$/, /^-[ioe]$/]],
  ['timeout', [/^(--foreground|--preserve-status|--(signal|kill-after)=.*|-[sk]\w+)$/, /^-[sk]$/]],
  ['xargs', [/^(-[0rt]+|-[nPL]\d+|-I.+|--null|--no-run-if-empty)$/, /^-[nPLdI]$/]],
  ['npx', [/^(-y|--yes|--no|--no-install|--offline)$/]],
]);

/** Notes a command, and the commands that it is there to run. */
export function readArgv(argv: Arg[], reading: Reading, readLine: ReadLine, fetched = false): void {
  const [first, ...args] = argv;
  if (!first) return;
  const run = (inner: Arg[], viaNpm = fetched) => descend(reading, () => readArgv(inner, reading, readLine, viaNpm));
  const note = (own: Arg[], program = first.text) =>
    reading.steps.push({ kind: 'command', program, args: own, cwds: reading.cwds, fetched });
  const name = posix.basename(first.text);

  if (!isLiteral(first)) noteUnknown(reading, 'a command whose name is computed');
  else if (name === 'npm' && /^(exec|x)$/.test(args[0]?.text ?? '')) {
    // Without `--`, npm takes options from among the command's arguments.
    const end = args.findIndex((arg) => arg.text === '--');
    const own = args.slice(1, end < 0 ? undefined : end);
    if (own.some((arg) => !isLiteral(arg) || /^-(?!y$|-yes$|-no$)/.test(arg.text)))
      noteUnknown(reading, 'an option of npm exec');
    else run([{ text: `${first.text.slice(0, -1)}x` }, ...args.slice(1)]);
  } else if (name === 'command' && /^-[vV]$/.test(args[0]?.text ?? ''))
    note([], first.text === name ? 'true' : first.text);
  else if (WRAPPERS.has(name)) {
    const inner = unwrap(name, args, reading);
    if (name === 'npx') note([{ text: 'exec' }], 'npm');
    note([], inner?.length === 0 && name === 'env' ? '/usr/bin/printenv' : first.text);
    if (inner) run(inner, fetched || name === 'npx');
    else noteUnknown(reading, `an argument of ${name} that lea does not follow`);
  } else if (name === 'eval' || (SHELLS.includes(name) && !isScriptFile(args[0]))) {
    note([]);
    const script = name === 'eval' ? args : scriptOf(args);
    if (!script?.every(isLiteral)) noteUnknown(reading, `a script for ${name} that is not written out`);
    else descend(reading, () => readLine(script.map((arg) => arg.text).join(' '), reading));
  } else if (name === 'find') {
    const { starts, commands, outputs, isKnown } = splitFind(args);
    note(starts);
    if (!isKnown) noteUnknown(reading, 'an argument of find that could become an action');
    for (const { path, access } of outputs) reading.steps.push({ kind: 'path', path, access, cwds: reading.cwds });
    for (const command of commands) run(command);
  } else {
    note(args);
    if (name === 'cd') changeDirectory(args, reading);
    if (table.opaque.includes(name) || evaluates(name, args))
      noteUnknown(reading, `${name}, which can run other commands`);
  }
}

/** Whether a command with no arguments of its own only passes on to others, and so needs no listing. */
export function isWrapper(program: string, args: Arg[]): boolean {
  const name = programName(program);
  return args.length === 0 && (WRAPPERS.has(name) || SHELLS.includes(name) || name === 'eval');
}

function unwrap(name: string, args: Arg[], reading: Reading): Arg[] | undefined {
  const [alone, valued] = WRAPPERS.get(name) ?? [];
  let at = 0;
  while (args[at]?.text.startsWith('-')) {
    const option = args[at++]?.text ?? '';
    if (option === '--') break;
    if (valued?.test(option)) at += 1;
    else if (!alone?.test(option)) return undefined;
  }
  if (name === 'timeout') at += 1;
  for (let arg = args[at]; name === 'env' && arg?.text.includes('='); arg = args[++at]) {
    const [variable = '', ...value] = arg.text.split('=');
    reading.steps.push({ kind: 'variable', name: variable, value: { text: value.join('=') } });
  }
  if (!args.slice(0, at).every(isLiteral)) return undefined;
  const inner = args.slice(at);
  if (name === 'npx' && !/^[\w@./-]+$/.test(inner[0]?.text ?? '')) return undefined;
  if (name !== 'xargs' || inner.length === 0) return inner;
  const markers = args
    .slice(0, at)
    .flatMap(({ text }, index) => (text.startsWith('-I') ? [text.slice(2) || (args[index + 1]?.text ?? '')] : []));
  const input: Arg = { text: '', open: 'words' };
  return [...inner.map((arg) => (markers.some((marker) => arg.text.includes(marker)) ? input : arg)), input];
}

function isScriptFile(arg: Arg | undefined): boolean {
  return arg !== undefined && isLiteral(arg) && !/^[-+]|(^|\/)(dev|proc)\//.test(arg.text);
}

function scriptOf(args: Arg[]): Arg[] | undefined {
  const at = args.findIndex((arg) => !isLiteral(arg) || !/^(-[celux]+|--login|--noprofile|--norc)$/.test(arg.text));
  const script = args[at];
  const hasOption = args.slice(0, at).some((arg) => /^-\w*c/.test(arg.text));
  return script && hasOption && !/^[-+]/.test(script.text) ? [script] : undefined;
}

/** Builtins that take a variable's name evaluate a subscript in it. */
function evaluates(name: string, args: Arg[]): boolean {
  if (name === 'printf') return args.slice(0, 1).some((arg) => !isLiteral(arg) || arg.text.startsWith('-v'));
  if (name === 'test' || name === '[') return args.some((arg) => arg.text === '-v' || arg.open === 'words');
  if (name === 'export') return args.some((arg) => !/^\w+(=|$)/.test(arg.text) || !isLiteral(arg));
  return (
    name === 'set' && args.some((arg) => !isLiteral(arg) || !/^([-+][euxo]+|pipefail|errexit|nounset)$/.test(arg.text))
  );
}

/** Where a successful cd leads. Bash drops `link/..` from the text first, and follows the link only if that fails. */
export function directoriesAfter(args: Arg[], cwds: string[]): string[] | undefined {
  const [target] = args;
  if (!target || args.length > 1 || !isLiteral(target) || /^[-~]/.test(target.text)) return undefined;
  const paths = target.text.startsWith('/') ? [target.text] : cwds.map((cwd) => `${cwd}/${target.text}`);
  return [...new Set(paths.flatMap((path) => [posix.resolve(path), ...(path.includes('..') ? [path] : [])]))];
}

function changeDirectory(args: Arg[], reading: Reading): void {
  const targets = directoriesAfter(args, reading.cwds);
  const cwds = [...new Set([...reading.cwds, ...(targets ?? [])])];
  if (targets && cwds.length <= MAX_DIRECTORIES) reading.cwds = cwds;
  else noteUnknown(reading, 'a cd that lea cannot follow', 'paths');
}
