import { type Command, Option } from 'commander';
import type { Finding } from '../../backends/diagnosis.ts';
import { diagnose } from '../../doctor/doctor.ts';
import { prove } from '../../doctor/prove/prove.ts';
import type { SandboxOptions } from '../../sandbox/target.ts';
import { currentCaller } from '../caller.ts';
import { define, EXIT, jsonOption, launchOptions, optionsOf } from '../grammar.ts';
import { print, printJson } from '../output.ts';

const LABELS = { ok: 'ok  ', warn: 'warn', fail: 'FAIL' };

export function register(program: Command): void {
  define(program, {
    usage: 'doctor',
    summary: 'check the host, the settings and every running sandbox',
    details: 'It exits with 1 if a check fails.',
    options: [
      new Option('--prove', "try lea's promises from inside a throwaway sandbox"),
      jsonOption('a list of {code, status, cause, fix}'),
      ...launchOptions(),
    ],
    examples: ['lea doctor', 'lea doctor --prove'],
  }).action((_options, self) => doctor(optionsOf(self)));
}

async function doctor(options: SandboxOptions & { json?: boolean; prove?: boolean }): Promise<void> {
  const findings = await (options.prove ? prove : diagnose)(currentCaller(), options);
  if (options.json) printJson(findings);
  else printFindings(findings);
  if (findings.some(({ status }) => status === 'fail')) process.exitCode = EXIT.failure;
}

function printFindings(findings: Finding[]): void {
  const width = Math.max(...findings.map(({ code }) => code.length));
  for (const { status, code, cause, fix } of findings) {
    const lead = `${LABELS[status]}  ${code.padEnd(width)}  `;
    print(lead + [cause, ...(fix ? [fix] : [])].join('\n').replaceAll('\n', `\n${' '.repeat(lead.length)}`));
  }
}
