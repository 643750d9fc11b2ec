import { statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { sharedFiles, stopDirectoryFor } from '../../protocol/layout.ts';
import { POD } from '../../protocol/pods.ts';
import { oneAtATime } from '../../system/waiting.ts';
import { HostRenewals } from './renewals.ts';
import type { Transfer, Tree } from './transfer.ts';

const LOOK_MS = 50;

/** The channel between host and proxy is files. To a cluster, this carries them: the host's out, and the proxy's back. */
export class ProxyFiles {
  readonly #control: Tree;
  readonly #stops: Tree;
  readonly #log: Tree;
  readonly #renewals: HostRenewals;
  readonly #watched: string[];

  /** `directory` is the sandbox's. */
  constructor(directory: string) {
    const [here, there] = [sharedFiles(directory), sharedFiles(POD.scratch)];
    this.#control = { name: 'control', local: here.control, remote: there.control };
    this.#stops = { name: 'stop', local: stopDirectoryFor(directory), remote: join(POD.scratch, 'stop') };
    this.#log = { name: 'log', local: here.log, remote: join(POD.volume, 'log') };
    this.#renewals = new HostRenewals(directory);
    this.#watched = [here.control, dirname(here.state), this.#stops.local];
  }

  /** The proxy starts when it has its policy, and goes on from the chains and the count of tokens that it finds. */
  async sendFirst(transfer: Transfer): Promise<void> {
    await transfer.push(this.#log);
    await this.send(transfer);
  }

  async send(transfer: Transfer): Promise<void> {
    await transfer.push(this.#stops);
    await transfer.push(this.#control);
  }

  /** It outlasts a renewal that is under way, so that a monitor which is about to leave loses no token. */
  async fetch(transfer: Transfer): Promise<void> {
    await transfer.pull(this.#log).finally(() => this.#renewals.serve());
  }

  /** Carries each change until the connection fails. */
  async follow(transfer: Transfer): Promise<void> {
    const inTurn = oneAtATime();
    let sent = '';
    // Each file is replaced by a rename, which changes its directory.
    const look = () => {
      const stamp = this.#watched
        .map((path) => statSync(path, { bigint: true, throwIfNoEntry: false })?.mtimeNs)
        .join();
      if (stamp !== sent) inTurn(() => this.send(transfer)).catch(() => transfer.close());
      sent = stamp;
    };
    const timer = setInterval(look, LOOK_MS);
    try {
      look();
      for (; ; await transfer.changed(this.#log)) {
        await transfer.pull(this.#log);
        void this.#renewals.serve();
      }
    } finally {
      clearInterval(timer);
    }
  }
}
