import { statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { renewalsDirectoryFor, sharedFiles, stopDirectoryFor } from '../../protocol/layout.ts';
import { POD } from '../../protocol/pods.ts';
import { allDone, oneAtATime } from '../../system/waiting.ts';
import type { Transfer, Tree } from './transfer.ts';

const LOOK_MS = 50;

/** The channel between host and proxy is files. To a cluster, this carries them: the host's out, and the proxy's back. */
export class ProxyFiles {
  readonly #control: Tree;
  readonly #stops: Tree;
  readonly #log: Tree;
  readonly #renewals: Tree;
  readonly #watched: string[];

  /** `directory` is the sandbox's. */
  constructor(directory: string) {
    const [here, there] = [sharedFiles(directory), sharedFiles(POD.scratch)];
    this.#control = { name: 'control', local: here.control, remote: there.control };
    this.#stops = { name: 'stop', local: stopDirectoryFor(directory), remote: join(POD.scratch, 'stop') };
    this.#log = { name: 'log', local: here.log, remote: join(POD.volume, 'log') };
    // The leases beside them mean something only on one disk.
    const isRenewal = (path: string) => path.endsWith('.json');
    const renewals = { local: renewalsDirectoryFor(directory), remote: join(POD.volume, 'renewals') };
    this.#renewals = { name: 'renewals', ...renewals, sends: isRenewal, takes: () => isRenewal };
    this.#watched = [here.control, dirname(here.state), this.#stops.local, renewals.local];
  }

  /** The proxy starts when it has its policy, and goes on from the chains and the count of tokens that it finds. */
  async sendFirst(transfer: Transfer): Promise<void> {
    await transfer.push(this.#log);
    await this.send(transfer);
  }

  async send(transfer: Transfer): Promise<void> {
    await allDone([transfer.push(this.#stops), transfer.push(this.#renewals)]);
    await transfer.push(this.#control);
  }

  fetch(transfer: Transfer): Promise<void> {
    return allDone([this.#log, this.#renewals].map((tree) => transfer.pull(tree)));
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
    const pullEach = async (tree: Tree) => {
      for (; ; await transfer.changed(tree)) await transfer.pull(tree);
    };
    try {
      look();
      await Promise.all([this.#log, this.#renewals].map(pullEach));
    } finally {
      clearInterval(timer);
    }
  }
}
