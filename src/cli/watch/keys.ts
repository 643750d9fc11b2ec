import type { Reply } from '../../supervision/approvals/answer.ts';
import type { Approval } from '../../supervision/approvals/waiting.ts';
import { allowableEntry } from '../../supervision/egress/allow-refused.ts';
import { type Choice, choicesOf, chosen, reselect, SETTLING_TICKS, type WatchState } from './state.ts';

export type Action = { approval: Approval; reply: Reply } | { sandbox: string; entry: string };

export interface Step {
  state: WatchState;
  effect?: Action | 'quit';
}

const ESCAPE = '\x1b';
const CTRL_C = '\x03';
const PASTE = { start: '\x1b[200~', end: '\x1b[201~' };
const REPLIES = new Map<string, Reply>([
  ['y', 'approve'],
  ['a', 'always'],
  ['n', 'reject'],
]);
const MOVES = new Map([
  ['[A', -1],
  ['OA', -1],
  ['[B', 1],
  ['OB', 1],
]);

/** Takes one read from the terminal. Only a key that arrives alone can answer. */
export function press(state: WatchState, input: string): Step {
  if (input === CTRL_C) return { state, effect: 'quit' };
  if (state.paste !== undefined || input.includes(PASTE.start)) return { state: swallowPaste(state, input) };
  if (input === 'q') return { state, effect: 'quit' };
  if (input === ESCAPE) return { state: reselect({ ...state, selected: undefined, notice: undefined }) };
  const reply = REPLIES.get(input);
  if (reply) return answer(state, reply);
  const [text, ...sequences] = input.split(ESCAPE);
  const moves = text === '' ? sequences.flatMap((sequence) => MOVES.get(sequence) ?? []) : [];
  return { state: unsettle(moves.reduce(move, state)) };
}

/** Any other input starts the wait again, so words meant for another window and a key held down answer nothing. */
function unsettle(state: WatchState): WatchState {
  return { ...state, seen: state.seen && { ...state.seen, ticks: 0 } };
}

function swallowPaste(state: WatchState, input: string): WatchState {
  const text = (state.paste ?? '') + input;
  const isOver = text.lastIndexOf(PASTE.end) > text.lastIndexOf(PASTE.start);
  const paste = isOver ? undefined : text.slice(1 - PASTE.end.length);
  return ignore({ ...state, paste }, 'Pasted text answers nothing.').state;
}

function move(state: WatchState, by: number): WatchState {
  const choices = choicesOf(state);
  const place = choices.findIndex(({ id }) => id === state.selected);
  return { ...state, selected: choices[Math.max(0, place + by)]?.id ?? state.selected, notice: undefined };
}

function answer(state: WatchState, reply: Reply): Step {
  const { seen } = state;
  const choice = chosen(state);
  const action = choice && actionFor(choice, reply);
  if (!action || state.isBusy) return { state: unsettle(state) };
  if (seen?.id !== choice.id || seen.ticks < SETTLING_TICKS) {
    return ignore(state, 'That key came too soon. Read this, then press it again.');
  }
  if (seen.extent === 'none' || (seen.extent === 'part' && reply !== 'reject')) {
    return ignore(state, 'One key allows only what is shown whole.');
  }
  return { state: unsettle({ ...state, isBusy: true, notice: { text: 'Working...', tone: 'dim' } }), effect: action };
}

function actionFor(choice: Choice, reply: Reply): Action | undefined {
  if ('approval' in choice) return { approval: choice.approval, reply };
  const entry = allowableEntry(choice.latest);
  return entry !== undefined && reply === 'always' ? { sandbox: choice.latest.sandbox, entry } : undefined;
}

function ignore(state: WatchState, text: string): Step {
  return { state: unsettle({ ...state, notice: { text, tone: 'yellow' } }) };
}
