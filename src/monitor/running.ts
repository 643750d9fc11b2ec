import type { Backend, StartedSandbox } from '../backends/backend.ts';
import { type Attendant, INTEGRATIONS } from '../integrations/integrations.ts';
import type { ProxyPolicy } from '../protocol/policy.ts';
import { HEARTBEAT_MS, readRefusedKeys } from '../protocol/proxy.ts';
import type { Setup } from '../sandbox/diff.ts';
import type { Lasting } from '../sandbox/proxy-policy.ts';
import type { Launch } from '../sandbox/resolve.ts';
import type { Caller } from '../sandbox/target.ts';
import { auditOrWarn, policyChange } from '../supervision/audit/record.ts';
import type { Guest } from './guest.ts';
import { Guests } from './guests.ts';
import { type HostPorts, type ProxyLink, serveHostPorts } from './host-ports.ts';
import type { FetchedKeys } from './keys.ts';

const KEY_POLL_MS = 250;

/** How a sandbox was started. A launch that joins it can change the last four. */
export interface Started {
  since: number;
  backend: Backend;
  walls: StartedSandbox;
  lasting: Lasting;
  setup: Setup;
  launch: Launch;
  policy: ProxyPolicy;
}

/** The sandbox, as what is kept going for it sees it. */
export interface Owner extends ProxyLink {
  keys: FetchedKeys;
  publishKeys(): Promise<void>;
}

export interface Events {
  beat(): void;
  onGuestGone(guest: Guest, isLast: boolean): Promise<void>;
}

/** All that a monitor keeps going from a sandbox's start to its stop. */
export interface Running extends Started {
  guests: Guests;
  hostPorts: HostPorts;
  attendants: Attendant[];
  /** For what is logged when no client is there. */
  host: Pick<Caller, 'env' | 'paths' | 'report'>;
  /** Has keys that came from a program renewed from now on, if there are any. */
  watchKeys(): void;
  /** Ends no run on a cluster. */
  close(): void;
}

export function keepRunning({ env, paths }: Caller, started: Started, owner: Owner, events: Events): Running {
  const heartbeat = setInterval(events.beat, HEARTBEAT_MS);
  let renewals: NodeJS.Timeout | undefined;
  const running: Running = {
    ...started,
    guests: new Guests(events.onGuestGone),
    hostPorts: serveHostPorts(paths, owner),
    attendants: INTEGRATIONS.flatMap(({ attend }) => attend?.(() => owner.dialProxy()) ?? []),
    host: { env: { PATH: env.PATH }, paths, report: { note() {}, warn() {} } },
    watchKeys() {
      if (!owner.keys.isEmpty) renewals ??= setInterval(() => reviewKeys(running, owner), KEY_POLL_MS);
    },
    close() {
      for (const timer of [heartbeat, renewals]) clearInterval(timer);
      for (const part of [started.walls.remote, running.hostPorts, ...running.attendants]) part?.close();
      running.guests.hangUp();
    },
  };
  return running;
}

function reviewKeys({ policy, host }: Running, owner: Owner): void {
  if (!owner.isBusy) return;
  const publish = async (name: string, isNew: boolean) => {
    await owner.publishKeys();
    if (isNew) await auditOrWarn(host, { ...policyChange('renew', name, owner.files.id), actor: 'lea' });
  };
  // If the policy cannot be written, the proxy gives up waiting and passes the refusal on.
  owner.keys.review(policy, readRefusedKeys(owner.files), (name, isNew) => void publish(name, isNew).catch(() => {}));
}
