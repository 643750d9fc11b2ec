import { render } from '../../../../src/cli/watch/render.ts';
import { drawn, SETTLING_TICKS, tick } from '../../../../src/cli/watch/state.ts';
import { mergeTraffic } from '../../../../src/cli/watch/traffic.ts';

export const NOW = Date.parse('2026-01-02T12:00:00Z');
export const SIZE = { columns: 80, rows: 24 };
const time = new Date(NOW).toISOString();

export function question(id: string, subject = `${id}.example`, kind = 'host') {
  const expires = new Date(NOW + 42_000).toISOString();
  const entries = [kind === 'host' ? subject : 'git commit'];
  return { id, kind, subject, entries, asked: time, expires, count: 1, sandbox: 'shop-1', workspace: '/code/shop' };
}

export function attempt(host: string, result = 'refused', fix = `lea egress allow ${host}`) {
  const what = { type: 'egress', actor: 'sandbox', action: 'connect', result, rule: 'unlisted', host, port: 443 };
  return { version: 1, time, sandbox: 'shop-1', ...what, ...(result === 'refused' && { fix }) };
}

export function overviewOf(parts = {}) {
  const stops = { all: false, network: false, domains: [], tools: [], damaged: false, otp: 'none' };
  return {
    sandboxes: [],
    approvals: [],
    risks: [],
    unchecked: [],
    tasks: [],
    ...parts,
    stops: { ...stops, ...parts.stops },
  };
}

/** One tick and its frame. */
export function frame(state, overview = state.overview, size = SIZE) {
  const next = tick(state, overview, NOW);
  return drawn(next, render(next, size).extent);
}

export function opened(parts = {}, events = [], size = SIZE) {
  const overview = overviewOf(parts);
  return frame({ overview, traffic: mergeTraffic([], events), now: NOW }, overview, size);
}

export function settled(state, size = SIZE) {
  let later = frame(state, state.overview, size);
  for (let ticks = 0; ticks < SETTLING_TICKS; ticks++) later = frame(later, later.overview, size);
  return later;
}
