import { expect, it } from 'vitest';
import { parseProcRoutes, parseRoutes } from '../../../../src/backends/docker/host-routes.ts';
import { INTERNAL_POOLS, pickSubnet } from '../../../../src/backends/docker/subnets.ts';

it.each([
  [['0.0.0.0/1', '128.0.0.0/1', 'fe80::1/64'], '172.16.128.0/29'],
  [['172.16.128.7'], '172.16.128.8/29'],
  [['172.20.0.1/12'], '10.213.0.0/29'],
  [['172.16.0.0/12', '10.0.0.0/8'], undefined],
])('beside %j, picks %s', (taken, subnet) => {
  expect(pickSubnet(taken, 0)).toBe(subnet);
});

it('gives an internal network addresses that look public, unless the host has a route to them', () => {
  expect(pickSubnet([], 0, INTERNAL_POOLS)).toBe('44.128.0.0/29');
  expect(pickSubnet(['44.0.0.0/8'], 0, INTERNAL_POOLS)).toBe('172.16.128.0/29');
});

it.each([
  [
    'ip route',
    parseRoutes,
    'default via 10.0.0.1\n10.8.0.0/16 dev tun0\nlocal 10.0.0.2 dev eth0\n',
    ['10.8.0.0/16', '10.0.0.2/32'],
  ],
  ['netstat', parseRoutes, 'Destination Gateway\n10.8/16 link#4\n127 127.0.0.1\n', ['10.8.0.0/16', '127.0.0.0/8']],
  [
    '/proc',
    parseProcRoutes,
    'Iface\tDestination\neth0\t0000080A\t00000000\t0001\t0\t0\t0\t00F0FFFF\t0\n',
    ['10.8.0.0/20'],
  ],
])('reads the routes of %s', (_name, parse, text, routes) => {
  expect(parse(text)).toEqual(routes);
});
