import { isUnder } from './hosts.ts';
import { type Refusal, refuse } from './verdict.ts';

/** The emergency stops that hold. */
export interface Stops {
  all: boolean;
  network: boolean;
  domains: string[];
  /** Frozen tools and commands. */
  tools: string[];
  /** A proxy's own stop, never stored: its monitor has long been silent. */
  unwatched?: boolean;
}

export const NO_STOPS: Stops = { all: false, network: false, domains: [], tools: [] };

export const STOP_LEVELS = ['kill-all', 'network', 'domain', 'tool'] as const;

export type Stop = { level: 'kill-all' | 'network' } | { level: 'domain' | 'tool'; name: string };

/** Picks stops: all of them, those of one level, or one by its name. */
export interface StopChoice {
  level?: Stop['level'];
  name?: string;
}

export function listStops({ all, network, domains, tools }: Stops): Stop[] {
  return [
    ...(all ? [{ level: 'kill-all' } as const] : []),
    ...(network ? [{ level: 'network' } as const] : []),
    ...domains.map((name) => ({ level: 'domain', name }) as const),
    ...tools.map((name) => ({ level: 'tool', name }) as const),
  ];
}

export function gatherStops(list: Stop[]): Stops {
  const at = (level: Stop['level']) => list.filter((stop) => stop.level === level);
  const names = (level: Stop['level']) => [...new Set(at(level).flatMap((stop) => ('name' in stop ? stop.name : [])))];
  return {
    all: at('kill-all').length > 0,
    network: at('network').length > 0,
    domains: names('domain'),
    tools: names('tool'),
  };
}

export function isChosen(stop: Stop, { level = stop.level, name }: StopChoice): boolean {
  return stop.level === level && (name === undefined || ('name' in stop && stop.name === name));
}

/** As it is written after `lea estop` and `lea resume`. */
export function formatStop(stop: Stop): string {
  return 'name' in stop ? `${stop.level} ${stop.name}` : stop.level;
}

export function cutsAllTraffic({ all, network, unwatched = false }: Stops): boolean {
  return all || network || unwatched;
}

/** The stop that closes a host, as a refusal. */
export function findStop(host: string, stops: Stops = NO_STOPS): Refusal | undefined {
  const stop = listStops(stops).find((each) =>
    each.level === 'domain' ? isUnder(host, each.name) : each.level !== 'tool',
  );
  if (stop) return refuse('estop', `an emergency stop holds (${formatStop(stop)})`, `lea resume ${formatStop(stop)}`);
  return stops.unwatched ? refuse('no-monitor', "the sandbox's monitor does not answer", 'lea stop') : undefined;
}
