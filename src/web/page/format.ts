import type { LogEvent } from '../../protocol/events.ts';

export const whole = (number: number) => number.toLocaleString('en');
export const compact = (number: number) => number.toLocaleString('en', { notation: 'compact' });
export const counted = (number: number, noun: string) => `${whole(number)} ${noun}${number === 1 ? '' : 's'}`;

export function clock(time: string): string {
  return new Date(time).toLocaleTimeString(undefined, { hourCycle: 'h23' });
}

export function dayAndClock(time: string): string {
  return `${new Date(time).toLocaleDateString(undefined, { month: 'short', day: 'numeric' })} ${clock(time)}`;
}

export function moment(time: string): string {
  return new Date(time).toDateString() === new Date().toDateString() ? clock(time) : dayAndClock(time);
}

export function subjectOf({ type, action, host, port, method, path = '' }: LogEvent): string {
  if (!host) return action;
  const target = port === undefined || port === 443 || port === 80 ? host : `${host}:${port}`;
  if (method) return `${method} ${target}${path}`;
  if (type === 'egress') return target;
  return action.includes(host) ? action : `${target} ${action}`;
}
