// What lea writes in an event's `type` and `result`. A reader takes any word, since another version may have written it.

export const EVENT_TYPES = [
  'launch',
  'run',
  'egress',
  'forward',
  'github',
  'ssh',
  'mcp',
  'message',
  'command',
  'approval',
  'policy',
  'stop',
  'estop',
  'undo',
  'task',
  'paste',
  'log',
] as const;

export const EVENT_RESULTS = [
  'allowed',
  'refused',
  'approved',
  'rejected',
  'started',
  'exited',
  'killed',
  'failed',
  'interrupted',
  'changed',
  'stopped',
  'unconfirmed',
  'resumed',
  'enrolled',
  'removed',
  'pruned',
  'purged',
  'given',
  'lost',
] as const;

export type EventType = (typeof EVENT_TYPES)[number];
export type EventResult = (typeof EVENT_RESULTS)[number];
