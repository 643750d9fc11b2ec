import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { request } from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { authority } from '../support/certificates.ts';
import { startCompanyProxy } from '../support/company-proxy.ts';
import { startRegistry } from '../support/image-registry.ts';
import { docker, exec } from '../support/testbed.ts';
import { FULL } from '../support/tiers.ts';
import { World } from '../support/world.ts';

const SLOW = { timeout: 900_000 };

// These programs of the host, with their libraries, and nothing else.
const IMPORT = `programs=("$@"); libraries=$(ldd "\${programs[@]}" | grep -oP '\\s\\K/\\S+' | sort -u)
  tar -chP --hard-dereference --transform 's,^/,,' "\${programs[@]}" $libraries /lib/*/lib{dl,m,pthread,rt,gcc_s,stdc++}.so.? |
    docker import -c 'USER 1000' - "$0"`;

/** An image of the test's own. `script` makes it under the name in $0. */
async function makeBase(script: string, ...args: string[]): Promise<string> {
  const name = `lea-test-base:${randomBytes(6).toString('hex')}`;
  await exec('bash', ['-c', script, name, ...args]);
  onTestFinished(async () => void (await docker('rmi', name)));
  return name;
}

/** The images that were built for the world's sandbox. They go when the test ends. */
async function imagesOf(world: World): Promise<() => Promise<string[]>> {
  const label = `dev.lea.built-for=${(await world.inspect('agent')).Config.Labels['dev.lea.built-for']}`;
  const listing = () => docker('images', `--filter=label=${label}`, '--format={{.Repository}}:{{.Tag}}');
  const list = async () => (await listing()).split('\n').sort();
  onTestFinished(async () => void (await world.lea(['stop']).then(async () => docker('rmi', ...(await list())))));
  return list;
}

/** Behind a company's proxy and authority. */
async function companyWorld() {
  const [world, proxy] = [new World(), await startCompanyProxy()];
  const caCertificates = [world.write(join(world.root, 'company.pem'), authority())];
  const configure = (image: object) => world.configure({ image, caCertificates, egress: { upstreamProxy: proxy.url } });
  return { world, proxy, configure };
}

test('a Dockerfile gets BuildKit, its arguments and its context without what is ignored', SLOW, async () => {
  const world = new World();
  const at = (path: string) => join(world.home, 'project', path);
  world.write(at('tools/kept'), '');
  world.write(at('tools/ignored'), '');
  world.write(at('.dockerignore'), '**/ignored\n');
  // It ends in a failure, which spares the building of lea's layers.
  const dockerfile = world.write(
    at('.devcontainer/Dockerfile'),
    `FROM node:24-trixie-slim AS wanted
ARG WORD
COPY --chmod=700 tools/kept /kept
RUN --mount=type=bind,source=tools,target=/tools <<EOF
echo "saw $WORD" $(ls /tools) $(stat -c %a /kept)
exit 3
EOF
FROM scratch\n`,
  );
  world.configure({ image: { dockerfile, context: at('.'), args: { WORD: 'it' }, target: 'wanted' } });

  const { stderr } = await world.lea(['build']);

  expect(stderr).toMatch(/\[wanted 3\/3\] RUN.*could not be built:.*\n +saw it kept 700\n.*exit code: 3/s);
});

describe('in a full run', FULL, () => {
  test('a base with no Node, Perl or package manager starts, and says what it lacks', SLOW, async () => {
    const programs = 'sh bash cat chmod env ln ls mkdir rm'.split(' ').map((name) => `/bin/${name}`);
    const base = await makeBase(IMPORT, ...programs, '/usr/bin/env');
    const world = new World({ config: { image: { base } } });

    const result = await world.lea(['run', 'node', '-p', '6 * 7']);
    expect(result.stdout, result.stderr).toBe('42\n');
    await imagesOf(world);
    expect(result.stderr).toMatch(/warning: the image's base lacks .* git .*neither apt nor dnf/);
    expect((await world.lea(['install', 'git'])).stderr).toContain('has neither apt nor dnf');
  });

  test.each([
    ['lib/ld-musl-x86_64.so.1', 'has musl'],
    ['lib/other', 'glibc 2.28 or later'],
  ])('a base with %s is refused with the cause', SLOW, async (file, cause) => {
    const world = new World();
    const script = `set -e; cd "$1"; mkdir bin lib; cp /bin/busybox bin/sh; touch "$2"; tar -c . | docker import - "$0"`;
    world.configure({ image: { base: await makeBase(script, world.mkdir(join(world.root, 'base')), file) } });
    expect((await world.lea(['build'])).stderr).toContain(cause);
  });

  test("a Dockerfile is built behind a company's proxy, and its variables reach runs", SLOW, async () => {
    const { world, proxy, configure } = await companyWorld();
    await world.inside('true');
    // From an image that has most standard tools, which saves downloading them again.
    const standard = (await world.inspect('agent')).Config.Image;
    const dockerfile = join(world.home, 'image/Dockerfile');
    const write = (word: string) =>
      world.write(
        dockerfile,
        `FROM ${standard}
        RUN echo ${world.root} keeps the next steps out of the cache
        RUN curl -fsS https://allowed.example/${word} >/page && dpkg -r nano
        RUN ! curl -fsS --proxy "http://\${https_proxy#*@}" https://allowed.example/without-password
        RUN rm -r /lea/node && mkdir -p /root/bin && ln -s /bin/false /root/bin/node && ln -s /bin/cat /root/bin/show
        ENV PATH=/root/bin:$PATH JAVA_HOME=/opt/java CARGO_HOME=/opt/cargo all_proxy=x npm_config_cafile=x
        USER node`,
      );
    write('first');
    configure({ dockerfile });

    const result = await world.inside(`show /page; bash -lc 'command -v show nano'
      echo $JAVA_HOME \${CARGO_HOME-none} \${all_proxy-none} \${npm_config_cafile-none}`);
    expect(result.stdout, result.stderr).toBe(
      'hello from allowed.example/first\n/root/bin/show\n/usr/bin/nano\n/opt/java none none none\n',
    );
    expect(proxy.passed).toContain('allowed.example:443');
    expect(result.stderr).not.toMatch(proxy.secret);

    const images = await imagesOf(world);
    const before = await images();
    await world.lea(['stop']);
    write('second');
    expect((await world.inside('cat /page')).stdout).toContain('second');
    const after = await images();
    expect(after.map((tag) => tag.split(':')[0])).toEqual(['lea-agent', 'lea-base']);
    expect(after.filter((tag) => before.includes(tag))).toEqual([]);
  });

  test('a Dockerfile can start from a registry that wants a token, as Docker Hub does', SLOW, async () => {
    const [world, registry] = [new World(), await startRegistry()];
    // On the loopback, where the engine needs no certificate.
    const front = createServer(({ url, method, headers: { host, authorization, accept = '*/*' } }, response) => {
      if (url.startsWith('/token')) return response.end('{"token":"anybody"}');
      const challenge = { 'www-authenticate': `Bearer realm="http://${host}/token",service="test"` };
      if (authorization !== 'Bearer anybody') return response.writeHead(401, challenge).end();
      request(`https://${registry.host}${url}`, { method, headers: { accept }, ca: authority() }, (answer) =>
        answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
      ).end();
    });
    await once(front.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => front.close().closeAllConnections());
    const image = `127.0.0.1:${(front.address() as AddressInfo).port}/tiny:latest`;
    const build = async (text: string) => {
      world.configure({ image: { dockerfile: world.write(join(world.home, 'image/Dockerfile'), text) } });
      return (await world.lea(['build'])).stderr;
    };

    expect(await build(`FROM ${image}\nRUN exit 3`)).toMatch(/pulling 127.*exit code: 3/s);
    await docker('rmi', image);
    expect(await build(`FROM ${image}-absent`)).toContain(`The engine cannot pull ${image}-absent`);
  });

  test('features come from a directory, a registry and a URL, in order, and get no privilege', SLOW, async () => {
    const [{ world, proxy, configure }, registry] = [await companyWorld(), await startRegistry()];
    const files = (name: string, manifest: object, script = '') => ({
      'devcontainer-feature.json': `// ${name}\n${JSON.stringify({ id: name, ...manifest })}`,
      'install.sh': `#!/bin/sh\necho ${name} $VERSION $WITH_DOCS $_REMOTE_USER $TOOL_HOME >>/order\n${script}`,
    });
    const needed = await registry.publishFeature('0', files('needed', {}));
    const options = { version: { default: 'latest' }, 'with-docs': { default: false } };
    const containerEnv = { TOOL_HOME: '/opt/tool', PATH: `/opt/tool:\${PATH}` };
    const manifest = { options, containerEnv, dependsOn: { [needed.url]: {} }, privileged: true, mounts: ['a'] };
    const script =
      'mkdir $TOOL_HOME && install -m 4755 /bin/cat $TOOL_HOME/show && ln -sf /bin/false /usr/local/bin/node';
    const { reference } = await registry.publishFeature('1', files('remote', manifest, script));
    const local = join(world.home, 'feature');
    for (const [name, text] of Object.entries(files('local', { installsAfter: [`${registry.host}/tiny`] }))) {
      world.write(join(local, name), text);
    }
    configure({ features: { [local]: {}, [reference]: '2.0' } });

    const result = await world.lea(['run', 'sh', '-c', 'show /order; stat -c %a $TOOL_HOME/show']);
    expect(result.stdout, result.stderr).toBe(
      'needed root\nremote 2.0 false root /opt/tool\nlocal root /opt/tool\n755\n',
    );
    await imagesOf(world);
    expect(result.stderr).toContain(`${reference} asks for privileged, mounts, which lea left out`);
    expect(proxy.passed).toContain(registry.host);

    configure({ features: { [`${registry.host}/absent:1`]: {} } });
    expect((await world.lea(['build'])).stderr).toMatch(/A feature could not be installed: .*absent:1.* 404/);
  });
});
