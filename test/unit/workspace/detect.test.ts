import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { detectNeeds } from '../../../src/workspace/detect/needs.ts';
import { scratch } from '../support/files.ts';

const valuesIn = (files) => detectNeeds(scratch(files)).map(({ value }) => value);
const compose = (ports: string, more = '') => `services: { db: { ${more} ports: [${ports}] } }\n`;

it('finds projects in the root and right under it, and names the file that asks', () => {
  const files = {
    'pnpm-lock.yaml': '',
    'web/package.json': '',
    'api/Cargo.lock': '',
    'cli/go.mod': '',
    'a/b/Gemfile': '',
  };
  expect(detectNeeds(scratch(files)).map((need) => Object.values(need).join(' '))).toEqual([
    'image.toolchains rust api/Cargo.lock',
    'egress.allow rust api/Cargo.lock',
    'workspace.private api/target api/Cargo.lock',
    'image.toolchains go cli/go.mod',
    'egress.allow go cli/go.mod',
  ]);
});

it.each([
  ['"5433:5432", "127.0.0.1:6379:6379/tcp", "[::1]:81:80"', ['5433', '6379', '81']],
  ['{ target: 1, published: "8080" }, { target: 1, published: 8081, host_ip: 127.0.0.1 }', ['8080', '8081']],
  ['"$\u007bDB:-5432}:5432", "$\u007bDB}:1"', ['5432']],
  ['5432, "5432", "127.0.0.1::80", { target: 80 }, "53:53/udp", "10.0.0.1:80:80", "1-9:1-9"', []],
  ['"22:22", "2375:1", "2376:1", "9229:1", "8415:1", "0:1", "70000:1", null', []],
])('takes the published ports of %s', (ports, expected) => {
  expect(valuesIn({ 'compose.yaml': compose(ports) })).toEqual(expected);
});

it("leaves out the project's own service, and a flood of ports", () => {
  expect(valuesIn({ 'compose.yaml': compose('"3000:3000"', 'build: .,') })).toEqual([]);
  const flood = Array.from({ length: 99 }, (_, index) => `"${4000 + index}:1"`).join();
  expect(valuesIn({ 'compose.yaml': compose(flood) })).toHaveLength(20);
});

it('reads no link, FIFO, huge or broken file, and takes no odd name', () => {
  const outside = scratch({ 'compose.yaml': compose('"81:80"'), 'go.mod': '' });
  const workspace = scratch({
    'compose.yaml': `-> ${outside}/compose.yaml`,
    'go.mod': `-> ${outside}/go.mod`,
    linked: `-> ${outside}`,
    'package.json': '',
    node_modules: `-> ${outside}`,
    'a $b/Gemfile': '',
    'docker-compose.yml': `${compose('"82:80"')}#${'x'.repeat(300_000)}`,
    'docker-compose.yaml': 'services: [',
  });
  execFileSync('mkfifo', [join(workspace, 'compose.yml')]);
  expect(detectNeeds(workspace)).toEqual([]);
});
