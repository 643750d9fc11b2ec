import { diagnose } from '../../doctor/doctor.ts';
import type { Finding } from '../../doctor/finding.ts';
import { prove } from '../../doctor/prove/prove.ts';
import type { SandboxOptions } from '../../sandbox/target.ts';
import { currentCaller } from '../caller.ts';
import { EXIT } from '../grammar.ts';
import { print, printJson } from '../output.ts';

const LABELS = { ok: 'ok  ', warn: 'warn', fail: 'FAIL' };

export async function doctor(options: SandboxOptions & { json?: boolean; prove?: boolean }): Promise<void> {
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
