import { EventEmitter, once } from 'node:events';
import { LeaError } from '../../errors.ts';
import { BUS, type Delivery, type Message, type Peer } from '../../protocol/mcp.ts';

/** Agents cut a long result short, and what they cut would be lost. */
const DELIVERY_CHARACTERS = 2 * BUS.characters;

/** Holds the agents' messages to each other, in memory, until they are read or their recipient's run ends. */
export class Bus {
  readonly #inboxes = new Map<string, Message[]>();
  readonly #arrivals = new EventEmitter().setMaxListeners(0);
  readonly #peers: () => Peer[];

  constructor(peers: () => Peer[]) {
    this.#peers = peers;
  }

  others(run: string): Peer[] {
    return this.#meet(run).others;
  }

  /** `to` is a run's id, or the name of an agent that only one other run has. */
  send(run: string, to: string, text: string): Peer {
    const { self, others } = this.#meet(run);
    const recipient = addressee(to, self, others);
    const inbox = this.#inboxes.get(recipient.run) ?? [];
    if (inbox.length >= BUS.unread) {
      throw new LeaError(`${nameOf(recipient)} has ${BUS.unread} unread messages.`, 'Send this once it has read them.');
    }
    this.#inboxes.set(recipient.run, [...inbox, { from: self, sent: new Date().toISOString(), text }]);
    this.#arrivals.emit(recipient.run);
    return recipient;
  }

  /** Settles once a run has a message, or when `signal` ends the wait. */
  async arrival(run: string, signal: AbortSignal): Promise<void> {
    this.#meet(run);
    if (!this.#inboxes.get(run)?.length) await once(this.#arrivals, run, { signal }).catch(() => {});
  }

  /** The oldest first. Each is given once. */
  take(run: string): Delivery {
    const inbox = this.#inboxes.get(run) ?? [];
    let size = 0;
    const firstLeft = inbox.findIndex(({ text }) => {
      size += text.length;
      return size > DELIVERY_CHARACTERS;
    });
    return { messages: inbox.splice(0, firstLeft < 0 ? inbox.length : firstLeft), more: inbox.length };
  }

  #meet(run: string): { self: Peer; others: Peer[] } {
    const peers = this.#peers();
    for (const owner of this.#inboxes.keys())
      if (!peers.some((peer) => peer.run === owner)) this.#inboxes.delete(owner);
    const self = peers.find((peer) => peer.run === run);
    if (self) return { self, others: peers.filter((peer) => peer !== self) };
    throw new LeaError(
      'This run is not an agent that lea started, or it has ended.',
      'Messages pass between agents that the user starts with `lea AGENT`.',
    );
  }
}

function addressee(to: string, self: Peer, others: Peer[]): Peer {
  if (to === self.run) throw new LeaError('That is your own id.', choices(others));
  const matches = others.filter(({ run, agent }) => to === run || to === agent);
  const [only, second] = matches;
  if (second) throw new LeaError('Several agents have that name.', choices(matches));
  if (only) return only;
  throw new LeaError('No other agent here has that id or name: it has ended, or never ran here.', choices(others));
}

function choices(peers: Peer[]): string {
  if (peers.length === 0) return 'No other agent is running in this sandbox.';
  return `Give the id of one of these: ${peers.map(nameOf).join(', ')}.`;
}

function nameOf({ run, agent }: Peer): string {
  return `${run} (${agent})`;
}
