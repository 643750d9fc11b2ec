import { isIPv4 } from 'node:net';
import ipaddr from 'ipaddr.js';
import { isAddress, normaliseHost } from './hosts.ts';
import { SANDBOX_ADDRESSES } from './inside.ts';

/** `private` is a company's or a home's own network. `special` is every other range that is not the internet. */
export type AddressClass = 'public' | 'private' | 'loopback' | 'link-local' | 'fake-ip' | 'special';

type Address = ipaddr.IPv4 | ipaddr.IPv6;

// Documentation ranges that nothing routes. Counting them as public lets a sealed network stand in for the internet.
const STAND_INS = ranges('198.51.100.0/24', '203.0.113.0/24');
// VPN clients that intercept by name answer every query from the benchmarking range.
const FAKE_IP = ranges('198.18.0.0/15');
// Cloud metadata services that sit inside ranges which an internal host may otherwise have.
const METADATA = ranges('100.100.100.200/32', 'fd00:ec2::/32', '168.63.129.16/32');
// A name that led to one of these would have the proxy dial itself, its sandbox or the host.
const SANDBOXES = ranges(`${SANDBOX_ADDRESSES.first}/${SANDBOX_ADDRESSES.prefix}`);
const GLOBAL_IPV6 = ranges('2000::/3');

const CLASS_OF_RANGE: Partial<Record<string, AddressClass>> = {
  private: 'private',
  carrierGradeNat: 'private',
  uniqueLocal: 'private',
  loopback: 'loopback',
  linkLocal: 'link-local',
};

export function classifyAddress(text: string): AddressClass {
  const address = parse(text);
  if (!address || isAmong(address, METADATA) || isAmong(address, SANDBOXES)) return 'special';
  if (isAmong(address, STAND_INS)) return 'public';
  if (isAmong(address, FAKE_IP)) return 'fake-ip';
  const range = address.range();
  if (range !== 'unicast') return CLASS_OF_RANGE[range] ?? 'special';
  // The library also calls unassigned IPv6 space unicast, and `::a00:1` with it.
  return address.kind() === 'ipv4' || isAmong(address, GLOBAL_IPV6) ? 'public' : 'special';
}

export function isInRange(text: string, cidr: string): boolean {
  const address = parse(text);
  return address !== undefined && isAmong(address, ranges(cidr));
}

/** The one spelling in which addresses are compared. */
export function normaliseAddress(text: string): string {
  return isIPv4(text) ? text : String(parse(text) ?? text);
}

export function isRange(text: string): boolean {
  return ipaddr.IPv4.isValidCIDRFourPartDecimal(text) || ipaddr.IPv6.isValidCIDR(text);
}

/** An IPv4-mapped IPv6 address counts as the IPv4 address that a connection to it would reach. */
function parse(text: string): Address | undefined {
  // The usual answer to a lookup. The library would try every other spelling on it.
  if (isIPv4(text)) return new ipaddr.IPv4(text.split('.').map(Number));
  // In normal form first, since the library takes `::1.2.3.4` for a mapped address.
  const host = normaliseHost(text.replace(/%.*/, ''));
  if (host === undefined || !isAddress(host)) return undefined;
  return host.includes(':') ? ipaddr.process(host) : ipaddr.IPv4.parse(host);
}

function ranges(...cidrs: string[]): [Address, number][] {
  return cidrs.map((cidr) => (cidr.includes(':') ? ipaddr.IPv6 : ipaddr.IPv4).parseCIDR(cidr));
}

function isAmong(address: Address, list: [Address, number][]): boolean {
  return list.some((range) => address.kind() === range[0].kind() && address.match(range));
}
