import type { Duplex } from 'node:stream';

/** Joins two connections. Half-closes pass through; when one side is gone, the other follows. */
export function splice(one: Duplex, other: Duplex): void {
  carry(one, other);
  carry(other, one);
}

function carry(from: Duplex, to: Duplex): void {
  // After a clean end the other side still gets what is queued for it. After a break there is nothing to wait for.
  const follow = () => (from.readableEnded ? to.end(() => to.destroy()) : to.destroy());
  from.on('error', () => to.destroy());
  if (from.destroyed) follow();
  else from.once('close', follow).pipe(to);
}
