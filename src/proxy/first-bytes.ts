import type { Duplex } from 'node:stream';

/**
 * Reads a client's first bytes until `parse` makes something of them, and leaves it paused. Gives undefined if it or
 * `upstream` leaves, or time runs out.
 */
export function readFirst<T>(
  client: Duplex,
  parse: (bytes: Buffer) => T | undefined,
  timeoutMs: number | undefined,
  upstream?: Duplex,
): Promise<{ value: T; bytes: Buffer } | undefined> {
  return new Promise((resolve) => {
    let bytes: Buffer | undefined;
    const giveUp = () => finish(undefined);
    const deadline = timeoutMs === undefined ? undefined : setTimeout(giveUp, timeoutMs);
    const take = (chunk: Buffer) => {
      bytes = bytes ? Buffer.concat([bytes, chunk]) : chunk;
      const value = parse(bytes);
      if (value !== undefined) finish({ value, bytes });
    };
    const finish = (first: { value: T; bytes: Buffer } | undefined) => {
      clearTimeout(deadline);
      client.off('data', take).off('end', giveUp).off('close', giveUp).pause();
      upstream?.off('close', giveUp);
      resolve(first);
    };
    if (client.destroyed || client.readableEnded || upstream?.destroyed) return giveUp();
    client.on('data', take).on('end', giveUp).on('close', giveUp).resume();
    upstream?.on('close', giveUp);
  });
}
