import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { npmRegistry, SYSTEM_CERTIFICATES } from '../support/registries.ts';
import { openTerminal } from '../support/terminal.ts';
import { docker } from '../support/testbed.ts';
import { FULL } from '../support/tiers.ts';
import { BACKENDS, World } from '../support/world.ts';

const BUILD_MS = 900_000;

test.each(BACKENDS)('a pnpm project goes from lea init to passing tests on %s', async (backend) => {
  const { url, host } = await npmRegistry();
  const world = new World({ backend, config: `# mine\negress: { allow: ["${host}"] }\n` });
  const manifest = { scripts: { test: 'node --test' }, dependencies: { ms: '2.1.3' } };
  world.write('package.json', JSON.stringify(manifest));
  world.write('ms.test.js', 'require("node:assert").equal(require("ms")("1s"), 1000)');
  world.write('compose.yaml', 'services: { db: { image: postgres, ports: ["54329:5432"] } }');
  world.write('ca.crt', SYSTEM_CERTIFICATES);

  const first = await world.lea(['run', 'gofmt']);
  expect(first.stderr).toMatch(/host port 54329.*lea init/);
  const missing = backend === 'docker' ? first : await world.lea(['run', 'no-such-program']);
  expect(missing.code).toBe(127);
  expect(missing.stderr).toContain(backend === 'docker' ? 'Add go to image.toolchains' : 'install it on the host');

  const settings = () => readFileSync(join(world.leaHome, 'config.yaml'), 'utf8');
  expect((await world.lea(['init'])).stdout).toMatch(/54329 +compose.yaml, service db.*lea init --yes/s);
  expect(settings()).not.toContain('54329');
  expect(JSON.parse((await world.lea(['init', '--yes', '--json'])).stdout)).toMatchObject({ saved: true });
  expect(settings()).toMatch(/^# mine\n.*hostPorts:\s+add: \[54329\]/s);

  // Without an image, pnpm is the host's, and this host may have none.
  const version = /pnpm@[\d.]+/.exec(readFileSync('image/agent/Dockerfile', 'utf8'))[0];
  const result = await world.inside(`export NODE_EXTRA_CA_CERTS=$PWD/ca.crt SSL_CERT_FILE=$PWD/ca.crt
    command -v pnpm || npm install --global --silent --registry=${url} --cafile=ca.crt ${version}
    pnpm install --registry=${url} && pnpm test`);
  expect(result.code, result.stdout + result.stderr).toBe(0);
  expect(result.stdout).toMatch(/pass 1/);
});

test('lea init saves only on a yes, and a running sandbox gets the preset at once', async () => {
  const world = new World({ backend: 'bubblewrap' });
  world.write('Cargo.lock', '');
  const waiting = world.start(['run', 'sh', '-c', 'echo ready; read _; curl -s crates.io']);
  await expect.poll(waiting.stdout, { timeout: 40_000 }).toBe('ready\n');

  const terminal = await openTerminal(world, ['init']);
  await terminal.sees(/rust +Cargo.lock.*\[y\/N\]/s);
  expect(existsSync(join(world.leaHome, 'config.yaml'))).toBe(false);
  await terminal.press('y', 'Enter');
  await terminal.sees(/Saved in.*exit 0/s);

  waiting.child.stdin.end('\n');
  expect((await waiting.done).stdout).toContain('hello from crates.io');
});

test('each toolchain from Debian builds a small program', { ...FULL, timeout: BUILD_MS }, async () => {
  const world = new World({ config: { image: { toolchains: ['rust', 'go', 'java', 'ruby'] } } });
  world.write('Cargo.toml', '[package]\nname = "hello"\nversion = "0.1.0"\nedition = "2021"\n');
  world.write('src/main.rs', 'fn main() { println!("rust"); }');
  world.write('hello.go', 'package main\nimport "os"\nfunc main() { os.Stdout.WriteString("go\\n") }');
  world.write('Hello.java', 'class Hello { public static void main(String[] a) { System.out.println("java"); } }');
  world.write('bin/greet', 'puts "ruby"', 0o755);
  world.write(
    'greet.gemspec',
    'Gem::Specification.new("greet", "1") { |s| s.summary = s.author = "x"; s.executables = ["greet"] }',
  );

  const result = await world.inside(`set -e; cargo install -q --offline --path . && hello
    go build -o hello-go hello.go && ./hello-go
    javac Hello.java && java Hello && mvn --version >&2
    { gem build greet.gemspec && gem install --local greet-1.gem && bundle --version; } >&2 && greet`);

  expect(result.stdout, result.stderr).toBe('rust\ngo\njava\nruby\n');
});

test("the user's Dockerfile is built under lea's layers", { ...FULL, timeout: BUILD_MS }, async () => {
  const world = new World();
  await world.inside('true');
  // From an image that has the standard tools, which saves downloading them again.
  const standard = (await world.inspect('agent')).Config.Image;
  const dockerfile = join(world.home, 'image/Sandboxfile');
  // The testbed cannot reach PyPI, so the base offers pip a stand-in for uv's wheel.
  const name = `uv-${/uv==(\S+)/.exec(readFileSync('image/toolchains/python', 'utf8'))[1]}`;
  const wheel = (path: string) => join(world.home, 'image/wheel', `${name}.${path}`);
  world.write(wheel('data/scripts/uv'), '#!/bin/sh\necho "$UV_LINK_MODE"\n', 0o755);
  world.write(wheel('dist-info/METADATA'), `Metadata-Version: 2.1\nName: uv\nVersion: ${name.slice(3)}\n`);
  world.write(wheel('dist-info/WHEEL'), 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n');
  world.write(wheel('dist-info/RECORD'), '');
  world.write(
    dockerfile,
    `FROM ${standard}
    COPY wheel /wheel
    RUN cd /wheel && touch -c */* */*/* && python -m zipfile -c ${name}-py3-none-any.whl * && chmod u+s /bin/cat
    ENV PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheel
    USER node`,
  );
  world.configure({ image: { dockerfile, toolchains: ['python'] } });

  const result = await world.inside(
    'uv; stat -c %a /bin/cat; python -m venv /tmp/v && /tmp/v/bin/python -c "print(6*7)"',
  );
  expect(result.stdout, result.stderr).toBe('copy\n755\n42\n');
  const built = (await world.inspect('agent')).Config.Image;

  world.write(dockerfile, `FROM ${standard}\nRUN false\n`);
  expect((await world.inside('true')).stderr).toContain(`${dockerfile} could not be built`);
  await world.lea(['stop']);
  await docker('rmi', built);
});
