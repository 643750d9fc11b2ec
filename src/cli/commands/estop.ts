import type { Command } from 'commander';
import { LeaError } from '../../errors.ts';
import { formatStop, listStops, type Stop } from '../../policy/stops.ts';
import type { Straggler } from '../../sandbox/refresh.ts';
import { engage, resume, stopStatus } from '../../supervision/estop/estop.ts';
import { currentStops } from '../../supervision/estop/guard.ts';
import { parseChoice, parseStop } from '../../supervision/estop/parse.ts';
import { currentCaller } from '../caller.ts';
import { define, jsonOption } from '../grammar.ts';
import { print, printJson, printTable } from '../output.ts';
import { codeFrom, codeOption, register as registerOtp } from './estop-otp.ts';

const EFFECTS: Record<Stop['level'], string> = {
  'kill-all': 'no sandbox runs or starts',
  network: 'all traffic is cut',
  domain: 'it is blocked, with its subdomains',
  tool: 'it is frozen',
};
const OTP_STATES = {
  none: 'Resuming needs no code.',
  enrolled: 'Resuming needs a code from your authenticator.',
  damaged: "The authenticator's files are damaged; lea estop otp says what to do.",
};

export function register(program: Command): void {
  const estop = define(program, {
    usage: 'estop [level] [name]',
    summary: 'emergency stop: kill-all (the default), network, domain NAME or tool NAME',
    operands: ['kill-all (the default), network, domain or tool', 'the domain to block, or the tool to freeze'],
    examples: ['lea estop', 'lea estop network', 'lea estop domain example.org', 'lea estop tool git'],
  }).action((level, name) => stop(level, name));
  define(estop, {
    usage: 'status',
    summary: 'list the stops that hold',
    options: [jsonOption()],
    examples: ['lea estop status'],
  }).action((options) => status(options));
  registerOtp(estop);
  define(program, {
    usage: 'resume [level] [name]',
    summary: 'lift every emergency stop, or those named',
    operands: ['kill-all, network, domain or tool', 'the domain or the tool'],
    options: [codeOption()],
    examples: ['lea resume', 'lea resume domain example.org', 'lea resume --otp 123456'],
  }).action((level, name, options) => lift(level, name, options));
}

async function stop(level: string | undefined, name: string | undefined): Promise<void> {
  const chosen = parseStop(level, name);
  const { ended, stragglers } = await engage(currentCaller(), chosen);
  if (ended.length > 0) print(`Ended ${ended.join(', ')}.`);
  const fix = chosen.level === 'kill-all' ? 'Mend that, and run lea estop again.' : 'End every sandbox with: lea estop';
  failFor(stragglers, 'The stop is saved, but is not known to hold in', fix);
  print(`Emergency stop (${formatStop(chosen)}): ${EFFECTS[chosen.level]}. Lift it with: lea resume`);
}

async function lift(level: string | undefined, name: string | undefined, { otp }: { otp?: string }): Promise<void> {
  const caller = currentCaller();
  const { lifted, stragglers } = await resume(caller, [parseChoice(level, name)], codeFrom(otp));
  const left = listStops(currentStops(caller.paths));
  if (lifted.length > 0) print(`Lifted: ${lifted.map(formatStop).join(', ')}`);
  else print(level === undefined ? 'No emergency stop holds.' : 'No such stop holds.');
  if (left.length > 0) print(`Still in force: ${left.map(formatStop).join(', ')}`);
  failFor(stragglers, 'The stop may still hold in', 'Stop each with: lea stop SANDBOX');
}

function status({ json }: { json?: boolean }): void {
  const now = stopStatus(currentCaller().paths);
  if (json) return printJson(now);
  const rows = listStops(now).map((held) => [formatStop(held), EFFECTS[held.level]]);
  if (rows.length > 0) printTable(['STOP', 'EFFECT'], rows);
  else print('No emergency stop holds.');
  if (now.damaged) print('The stop file is damaged or unreadable, which counts as kill-all. lea resume mends it.');
  print(OTP_STATES[now.otp]);
}

function failFor(stragglers: Straggler[], cause: string, fix: string): void {
  if (stragglers.length === 0) return;
  throw new LeaError(`${cause}:\n${stragglers.map(({ id, reason }) => `${id}: ${reason}`).join('\n')}`, fix);
}
