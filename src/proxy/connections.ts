/** A socket, or the answer to one request. */
interface Connection {
  destroyed?: boolean;
  destroy(): void;
  on(event: 'close', listener: () => void): unknown;
}

/** The connections that the proxy has made, so that a change of policy reaches those that are already open. */
export class Connections {
  // Not a Map: each table that one outgrows keeps its closed connections in memory until a full collection.
  readonly #slots: ({ connection: Connection; isAllowed(): boolean } | undefined)[] = [];
  readonly #free: number[] = [];

  /** Asks at once too, since the policy may have changed during the dial. */
  keepWhile(connection: Connection, isAllowed: () => boolean): void {
    if (!isAllowed()) connection.destroy();
    if (connection.destroyed) return;
    const slot = this.#free.pop() ?? this.#slots.length;
    const kept = { connection, isAllowed };
    this.#slots[slot] = kept;
    connection.on('close', () => {
      if (this.#slots[slot] !== kept) return;
      this.#slots[slot] = undefined;
      this.#free.push(slot);
    });
  }

  review(): void {
    for (const kept of this.#slots) if (kept && !kept.isAllowed()) kept.connection.destroy();
  }
}
