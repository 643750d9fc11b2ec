import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { authority, CA_FILE } from '../support/certificates.ts';
import { startRegistry } from '../support/image-registry.ts';
import { sendJson, startInternet } from '../support/internet.ts';
import { aptMirror, SYSTEM_CERTIFICATES } from '../support/registries.ts';
import { docker, PUBLIC_ADDRESS } from '../support/testbed.ts';
import { FULL } from '../support/tiers.ts';
import { ROOT, World } from '../support/world.ts';

// The first of these to run may build Podman's layers.
const BUILDING = { timeout: 400_000 };

/** A started sandbox. `tun` is the mode of its own tun node, which the engine made as a copy of the host's. */
async function nestedWorld(tun: '666' | '600') {
  const registry = await startRegistry();
  const world = new World({ agents: true, config: { nested: true } });
  // Built first, since a build with caCertificates shares no layer with one without.
  expect(await world.lea(['build'])).toMatchObject({ code: 0 });
  const caCertificates = [world.write(join(world.root, 'company.pem'), authority())];
  world.configure({ nested: true, caCertificates, egress: { allow: [registry.host, 'allowed.example'] } });
  expect(await world.inside('true')).toMatchObject({ code: 0 });
  const agent = await world.inspect('agent');
  expect(readFileSync(`/proc/${agent.State.Pid}/mounts`, 'utf8')).not.toContain('/dev/net');
  await docker('exec', '--user=0', agent.Id, 'chmod', tun, '/dev/net/tun');
  return { world, agent, registry };
}

async function output(world: World, script: string): Promise<string> {
  const { code, stdout, stderr } = await world.inside(`set -e; ${script}`);
  expect(code, stderr).toBe(0);
  return stdout;
}

test("Docker Hub's way works with default settings: an anonymous token, then a signed URL", {
  ...FULL,
  ...BUILDING,
}, async () => {
  const registry = await startRegistry();
  const challenge = 'Bearer realm="https://auth.docker.io/token",service="registry.docker.io"';
  const hub = await startInternet(async ({ host, url, headers }, response) => {
    const [, kind, name] = /(manifests|blobs)\/([^?]+)/.exec(url) ?? [];
    if (host === 'auth.docker.io') return sendJson(response, { token: 'anonymous' });
    const isStorage = host === 'cdn.docker.com';
    if (!isStorage && headers.authorization !== 'Bearer anonymous')
      return response.writeHead(401, { 'www-authenticate': challenge }).end();
    if (!isStorage && kind === 'blobs')
      return response.writeHead(307, { location: `https://cdn.docker.com${url}?signature=abc` }).end();
    const type = 'application/vnd.oci.image.manifest.v1+json';
    const source = [
      '-s',
      '--cacert',
      CA_FILE,
      '-H',
      `Accept: ${type}`,
      `https://${registry.host}/v2/tiny/${kind}/${name}`,
    ];
    response.writeHead(200, { 'content-type': type }).end(execFileSync('curl', source, { maxBuffer: 2 ** 26 }));
  });
  const world = new World({ config: { nested: true } });
  expect(await world.lea(['build'])).toMatchObject({ code: 0 });
  world.configure({ nested: true, ...hub.config });

  expect(await output(world, 'docker run --rm tiny echo pulled')).toBe('pulled\n');
  expect(hub.lines().filter((line) => line.includes('cdn.docker.com'))).toHaveLength(2);
});

test('a container is pulled and run, reaches only allowed hosts, and leaves nothing behind', BUILDING, async () => {
  const { world, agent, registry } = await nestedWorld('666');
  const run = `docker run --rm ${registry.image}`;

  expect(await output(world, `${run} wget -qO- http://allowed.example/a`)).toBe('hello from allowed.example/a\n');
  const refused = await world.inside(`${run} sh -c 'wget -qO- http://other.example; nc -w 2 ${PUBLIC_ADDRESS} 80'`);
  expect(refused.stderr).toMatch(/403 lea refused other\.example.*Network is unreachable/s);
  expect(await output(world, `${run} wget -Y off -qO- http://allowed.example/a`)).toBe(
    'hello from allowed.example/a\n',
  );
  const trusted = 'cat $SSL_CERT_FILE $NODE_EXTRA_CA_CERTS | md5sum';
  const sum = await output(world, trusted);
  world.write(
    'Dockerfile',
    `FROM ${registry.image}\nRUN ${trusted} >/sum && wget -Y off -P / http://allowed.example/page`,
  );
  const seen = `docker build -q -t built . >&2; docker run -d --name built -e PIP_CERT=own built sleep 60 >&2
    ${run} sh -c '${trusted}'; docker exec built sh -c 'cat /sum /page; ${trusted}; echo $PIP_CERT'
    docker image inspect built | grep -c /lea/trust || true`;
  expect(await output(world, seen)).toBe(`${sum}${sum}hello from allowed.example/page\n${sum}own\n0\n`);
  const pull = await world.inside('docker pull --retry=0 other.example/tiny');
  expect(pull).toMatchObject({ code: 125, stderr: expect.stringContaining('lea refused other.example') });

  const asOther = `docker run --rm --user 999 --volume data:/data:U ${registry.image} sh -c 'touch /data/a; id -u'`;
  expect(await output(world, asOther)).toBe('999\n');
  expect(await output(world, 'find / -xdev -type f -perm /6000 2>/dev/null || true; getcap -r /usr | sort')).toBe(
    '/usr/bin/newgidmap cap_setgid=ep\n/usr/bin/newuidmap cap_setuid=ep\n',
  );
  expect(await output(world, 'grep CapEff /proc/self/status; cat /etc/claude-code/CLAUDE.md')).toMatch(
    /^CapEff:\s0+\n.*## Containers/s,
  );
  const proxy = await world.inspect('proxy');
  expect(readFileSync(`/proc/${proxy.State.Pid}/status`, 'utf8')).toMatch(/CapBnd:\s0+\n.*NoNewPrivs:\s1/s);

  const volumes = agent.Mounts.filter(({ Type }) => Type === 'volume');
  expect(volumes).toMatchObject([{ Destination: '/lea/nested' }]);
  expect(
    (await world.onHost(`find ${world.root} -path '*/state/agents' -prune -o ! -uid ${world.user.uid} -print`)).stdout,
  ).toBe('');
  await world.lea(['stop']);
  expect(existsSync(volumes[0].Source)).toBe(false);
});

test.each([
  { network: 'their own network', tun: '666', port: 8081, shared: false },
  { network: "the sandbox's network", tun: '600', port: 8080, shared: true },
] as const)(
  'Compose services on $network find each other, and end with the last run',
  { ...FULL, ...BUILDING },
  async (mode) => {
    const { world, agent, registry } = await nestedWorld(mode.tun);
    world.write(
      'site/Dockerfile',
      `FROM ${registry.image}\nRUN test -s "$SSL_CERT_FILE" && mkdir /site && wget -Y off -P /site http://allowed.example/page`,
    );
    const web = {
      build: 'site',
      user: '999',
      command: 'httpd -f -p 8080 -h /site',
      ports: ['8081:8080'],
      healthcheck: { test: ['CMD', 'true'] },
    };
    const client = {
      image: registry.image,
      command: [
        'sh',
        '-c',
        'test -s "$$SSL_CERT_FILE" && wget -Y off -qO- $$0 && wget -Y off -qO- http://allowed.example/b && wget -qO- http://allowed.example/c',
        'http://web:8080/page',
      ],
      depends_on: { web: { condition: 'service_healthy' } },
    };
    world.write('compose.yaml', stringify({ services: { web, client } }));
    const [page, fetchPage] = ['hello from allowed.example/page\n', `curl -fsS localhost:${mode.port}/page`];

    const first = `docker compose build >&2; docker compose run --rm -T client; ${fetchPage}
    [ "$(docker exec app-web-1 readlink /proc/self/ns/net)" = "$(readlink /proc/self/ns/net)" ] && echo true || echo false`;
    expect(await output(world, first)).toBe(
      `${page}hello from allowed.example/b\nhello from allowed.example/c\n${page}${mode.shared}\n`,
    );

    expect(await docker('top', agent.Id)).not.toMatch(/httpd|podman/);
    expect(await output(world, `docker ps -q; docker compose up --wait web >&2; ${fetchPage}`)).toBe(page);
  },
);

test("a Debian build installs ca-certificates, and its clients trust the sandbox's authorities", {
  ...FULL,
  ...BUILDING,
}, async () => {
  const [{ world }, apt] = [await nestedWorld('666'), await aptMirror()];
  const caCertificates = [world.write(join(world.root, 'both.pem'), SYSTEM_CERTIFICATES + authority())];
  world.configure({ nested: true, caCertificates, egress: { allow: [apt.host, 'allowed.example'] } });
  const archive = join(world.mkdir('dist'), 'base.tar');
  await docker('save', '-o', archive, 'node:24-trixie-slim');
  world.own(archive);
  world.write(
    'image/Dockerfile',
    `FROM node:24-trixie-slim
    RUN apt-get update && apt-get install -y --reinstall --no-install-recommends ca-certificates curl
    RUN curl -sS --noproxy '*' https://other.example >/page && curl -fsS https://allowed.example/a >>/page`,
  );
  const fetching = `fetch('https://allowed.example/b').then((response) => response.text()).then(console.log)`;

  const script = `docker load -i ${archive} >&2; docker build -t built image >&2
    docker run --rm built cat /page; docker run --rm --user 999 built node -e "${fetching}"`;

  // The refusal comes under the sandbox's own authority.
  expect(await output(world, script)).toMatch(
    /^lea refused other\.example.*\nhello from allowed\.example\/a\nhello from allowed\.example\/b\n/,
  );
});

test('a sandbox without the setting has none of it', async () => {
  const world = new World();
  const script = `command -v podman docker newuidmap; ls -d /dev/net/tun /lea/nested 2>/dev/null
    grep -E 'CapBnd|NoNewPrivs' /proc/self/status; unshare --user true 2>&1
    grep -c ' /proc/sys ' /proc/mounts; grep -c '## Containers' /etc/claude-code/CLAUDE.md`;

  expect((await world.inside(script)).stdout).toMatch(/^CapBnd:\s0+\nNoNewPrivs:\s1\n.*not permitted\n1\n0\n$/);
});

test('root is refused', async () => {
  const result = await new World({ user: ROOT, config: { nested: true } }).inside('true');

  expect(result).toMatchObject({ code: 125, stderr: expect.stringContaining('nested containers for root') });
});
