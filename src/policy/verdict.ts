export type RefusalCode =
  | 'bad-host'
  | 'denied'
  | 'not-listed'
  | 'port-not-listed'
  | 'address-literal'
  | 'private-address'
  | 'special-address'
  | 'host-address'
  | 'fake-ip'
  | 'resolver'
  | 'model-only'
  | 'host-port'
  | 'ssh'
  | 'protocol'
  | 'wrong-name'
  | 'read-only'
  | 'credential'
  | 'account'
  | 'forwarded'
  | 'authority'
  | 'hang-up'
  | 'certificate'
  | 'websocket'
  | 'not-inference'
  | 'bad-request'
  | 'remote-fetch'
  | 'budget'
  | 'repository'
  | 'protected-branch'
  | 'github-api'
  | 'plain-http'
  | 'no-route'
  | 'estop'
  | 'no-monitor'
  | 'rejected'
  | 'unanswered'
  | 'command'
  | 'rate';

export interface Refusal {
  allowed: false;
  code: RefusalCode;
  reason: string;
  /** A command that the user can run on the host to allow it, where there is one. */
  fix?: string;
}

export type Verdict<Detail = unknown> = ({ allowed: true; rule: string } & Detail) | Refusal;

export function refuse(code: RefusalCode, reason: string, fix?: string): Refusal {
  return { allowed: false, code, reason, ...(fix !== undefined && { fix }) };
}

/** Whether it is the request that was refused, and not its host. */
export function isOfRequest(code: string, fix = ''): boolean {
  return (
    fix.includes(' --method ') ||
    (['read-only', 'credential', 'repository', 'github-api'] satisfies RefusalCode[] as string[]).includes(code)
  );
}

/** One line, since that is all that many clients show. */
export function explainRefusal(subject: string, refusal: Refusal): string {
  const fix = refusal.fix === undefined ? '' : ` To allow it, run on the host: ${refusal.fix}`;
  return `lea refused ${subject}: ${refusal.reason}.${fix}`;
}

/** What a sandbox wants, for each kind of question to the user. */
export const WISHES = { host: 'reach a host', request: 'make a request', command: 'run a command' };

/** The host or the rule that would cure a refusal, if that is all it lacks. Nothing wider is ever asked for. */
export function entryToAsk({ code, fix = '' }: Refusal): string | undefined {
  if (code !== 'not-listed' && code !== 'port-not-listed' && code !== 'read-only') return undefined;
  const [, host, method, path] = /^lea egress allow ([^-\s]\S*)(?: --method (\S+) --path (\S+))?$/.exec(fix) ?? [];
  return method === undefined ? host : `${method} ${host}${path}`;
}

export function refuseUnapproved(outcome: 'rejected' | 'unanswered', fix?: string): Refusal {
  return outcome === 'rejected'
    ? refuse('rejected', 'the user was asked, and said no', fix)
    : refuse('unanswered', 'the user was asked, and did not answer', fix);
}
