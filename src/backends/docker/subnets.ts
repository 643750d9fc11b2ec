import ipaddr from 'ipaddr.js';
import { SANDBOX_ADDRESSES } from '../../policy/inside.ts';

// None is among Docker's default pools, where one small subnet would use up a whole /16 of the user's.
const POOLS = ['172.16.128.0', '10.213.0.0', '10.97.0.0'];
/** Names resolve to the proxy's address on the internal network, so that should look public if it can. */
export const INTERNAL_POOLS = [SANDBOX_ADDRESSES.first, ...POOLS];
const POOL_SIZE = 2 ** 14;
const PREFIX = 29;
const SIZE = 2 ** (32 - PREFIX);
// A VPN claims 0.0.0.0/1 and 128.0.0.0/1 to replace the default route; that says nothing of where hosts are.
const WIDEST_CLAIM = 8;

/**
 * A small subnet that overlaps nothing in `taken`, which holds addresses and CIDR ranges. `seed` chooses where in
 * each pool the search starts, so that launches at the same moment seldom pick the same one.
 */
export function pickSubnet(taken: string[], seed: number, pools = POOLS): string | undefined {
  const claims = taken.flatMap(toSpan);
  const slots = POOL_SIZE / SIZE;
  for (const pool of pools.map(toNumber)) {
    for (let step = 0; step < slots; step++) {
      const first = pool + ((seed + step) % slots) * SIZE;
      if (!claims.some(([from, to]) => from < first + SIZE && first <= to)) return `${toAddress(first)}/${PREFIX}`;
    }
  }
  return undefined;
}

export function addressIn(subnet: string, index: number): string {
  return toAddress(toNumber(subnet.replace(/\/.*/, '')) + index);
}

function toSpan(claim: string): [number, number][] {
  const [address = '', prefix = '32'] = claim.split('/');
  if (!ipaddr.IPv4.isValidFourPartDecimal(address) || !(Number(prefix) >= WIDEST_CLAIM)) return [];
  const size = 2 ** (32 - Number(prefix));
  const first = Math.floor(toNumber(address) / size) * size;
  return [[first, first + size - 1]];
}

function toNumber(address: string): number {
  return ipaddr.IPv4.parse(address).octets.reduce((sum, octet) => sum * 256 + octet, 0);
}

function toAddress(value: number): string {
  return [24, 16, 8, 0].map((shift) => (value >>> shift) & 255).join('.');
}
