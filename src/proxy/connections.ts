/** A socket, or the answer to one request. */
interface Connection {
  destroyed?: boolean;
  destroy(): void;
  on(event: 'close', listener: () => void): unknown;
}

/** The connections that the proxy has made, so that a change of policy reaches those that are already open. */
export class Connections {
  readonly #open = new Map<Connection, () => boolean>();

  /** Asks at once too, since the policy may have changed during the dial. */
  keepWhile(connection: Connection, isAllowed: () => boolean): void {
    if (!isAllowed()) connection.destroy();
    if (connection.destroyed) return;
    this.#open.set(connection, isAllowed);
    connection.on('close', () => this.#open.delete(connection));
  }

  review(): void {
    for (const [connection, isAllowed] of this.#open) if (!isAllowed()) connection.destroy();
  }
}
