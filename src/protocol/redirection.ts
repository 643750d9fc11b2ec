/*
 * In a sandbox with no network, every name leads to one address, and the kernel turns what is sent there to the guest's
 * one port. Node cannot ask where a connection was headed, so the port that it was meant for is spelt in the loopback
 * address at which it arrives: 127.76.1.187 for port 443.
 */

/** Among `SANDBOX_ADDRESSES`. */
export const REDIRECTED_ADDRESS = '44.128.0.2';
const PREFIX = '127.76.';

export function redirectionOf(port: number): string {
  return `${PREFIX}${port >> 8}.${port & 255}`;
}

/** Undefined for an address that stands for no port. */
export function redirectedPort(address: string): number | undefined {
  if (!address.startsWith(PREFIX)) return undefined;
  const [high = 0, low = 0] = address.slice(PREFIX.length).split('.').map(Number);
  return high * 256 + low;
}
