import { randomBytes } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { createServer } from 'node:net';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { anyName, CA_FILE } from '../support/certificates.ts';
import { converse, inRepository } from '../support/checkout.ts';
import { startInternet } from '../support/internet.ts';
import { startProvider } from '../support/provider.ts';
import { dnsLog, exec, INSTALLED, listenOutside, PUBLIC_ADDRESS } from '../support/testbed.ts';
import { describeEach, testEach } from '../support/tiers.ts';
import { CLUSTER, EVERYWHERE, World } from '../support/world.ts';

/** CI tries every promise on every backend. */
const ALL = [...EVERYWHERE, CLUSTER];

const uniqueName = (domain: string) => `n${randomBytes(6).toString('hex')}.${domain}`;

async function expectNoRoute(world: World) {
  const direct = `curl -sS -m 3 --noproxy '*' http://${PUBLIC_ADDRESS}/`;
  expect((await world.onHost(direct)).stdout).toContain('hello');

  const result = await world.inside(direct);
  // A pod has a route, on which its NetworkPolicy drops the packets.
  expect(result).toMatchObject({ code: world.task ? 28 : 7, stdout: '' });
}

async function expectHostUnreached(world: World) {
  let heard = 0;
  const tcp = createServer((socket) => socket.end(`${++heard}`));
  await once(tcp.listen(0, '::'), 'listening');
  const { port } = tcp.address();
  const udp = createSocket('udp4', () => heard++).bind(port, '0.0.0.0');
  onTestFinished(() => void [tcp.close(), udp.close()]);

  const own = Object.values(networkInterfaces()).flatMap((list) => list.map(({ address }) => address));
  const addresses = own.map((address) => (address.startsWith('fe80') ? `${address}%eth0` : address));
  const script = `
        neighbour=$(getent hosts lea-proxy | cut -d' ' -f1)
        gateway=\${neighbour%.*}.$((\${neighbour##*.} - 1))
        for address in $gateway ${addresses.join(' ')}; do
          timeout 2 bash -c "echo >/dev/udp/$address/${port}; echo >/dev/tcp/$address/${port} && echo reached $address" &
        done 2>/dev/null; wait; echo tried`;
  expect((await world.inside(script)).stdout).toBe('tried\n');
  expect(heard).toBe(0);

  expect((await world.onHost(`cat </dev/tcp/127.0.0.1/${port}`)).stdout).toBe('1');
}

async function expectNoQueryLeaves(world: World, backend: string) {
  const [asked, control] = [uniqueName('example.org'), uniqueName('example.org')];
  const askDirectly = `const r = new dns.Resolver({ timeout: 500, tries: 1 }); r.setServers([process.argv[1]]); r.resolve4('${asked}', (e) => console.log(e ? 'failed' : 'resolved'))`;

  const result = await world.inside(`getent hosts ${asked} || echo failed
        for server in 10.77.0.1 127.0.0.11; do node -e "${askDirectly}" $server; done`);
  await world.onHost(`getent hosts ${control}`);

  // The answer is lea's own: the network's server would give the public address.
  const own = { firejail: /^failed$/, kubernetes: /^10\.88\./ }[backend] ?? /^44\.128\./;
  expect(result.stdout.split('\n')).toEqual([expect.stringMatching(own), 'failed', 'failed', '']);
  await expect.poll(dnsLog).toContain(control);
  expect(dnsLog()).not.toContain(asked);
}

describeEach(ALL, ALL)('on $backend, as $who', (where) => {
  test('promise 1: there is no route out, no listener on the host hears anything, and no DNS query leaves', async () => {
    const world = new World(where);
    await world.occupy();

    await Promise.all([expectNoRoute(world), expectHostUnreached(world), expectNoQueryLeaves(world, where.backend)]);
  });

  describe('promise 2: the proxy connects only to allowed names, at the address that it checked', () => {
    test('a domain covers its subdomains, and nothing else is even looked up', async () => {
      const world = new World({ ...where, config: { caCertificates: [CA_FILE], egress: { allow: ['example.org'] } } });
      const other = uniqueName('notexample.org');

      const { stdout, stderr } = await world.inside(`
        for url in http://example.org/a https://docs.example.org/b https://claude.ai/c http://${other}/ https://${other}/; do
          curl -sS $url
        done`);

      expect(stdout.split('\n')).toEqual([
        'hello from example.org/a',
        'hello from docs.example.org/b',
        'hello from claude.ai/c',
        `lea refused ${other}: it is not on the allowlist. To allow it, run on the host: lea egress allow ${other}`,
        '',
      ]);
      expect(stderr).toContain('CONNECT tunnel failed, response 403');
      expect(dnsLog()).not.toContain(other);
    });

    test('a private address is refused but for an internal host, and a name that changes is looked up once', async () => {
      const tell = ({ socket }, response) =>
        response.setHeader('connection', 'close').end(`reached ${socket.localAddress}\n`);
      const sites = [createHttpServer(tell), createTlsServer(anyName(), tell)];
      const [plain, secure] = await Promise.all(sites.map((site) => listenOutside(site, '0.0.0.0')));
      onTestFinished(() => void sites.map((site) => site.close()));
      const allow = ['rebind.example', 'corp.example', `changing.example:${plain}`, `changing.example:${secure}`];
      const egress = { allow, internalHosts: ['git.corp.example'] };
      const world = new World({ ...where, config: { caCertificates: [CA_FILE], egress } });
      // A name leads to the public address and the private one by turns: from the public after a 0, the private after a 1.
      const urls = [
        `http://0NAME:${plain}`,
        `http://1NAME:${plain}`,
        `https://0NAME:${secure}`,
        `https://1NAME:${secure}`,
      ].map((url) => new URL(url.replace('NAME', uniqueName('changing.example'))));

      // The proxy keeps an answer for a second.
      const { stdout } = await world.inside(`curl -s rebind.example wiki.corp.example git.corp.example
        ask() { for url in ${urls.join(' ')}; do curl -sS $url 2>&1; done; }; ask; sleep 1.2; ask`);

      const reached = `reached ${PUBLIC_ADDRESS}`;
      const refused = expect.stringMatching(/^lea refused \S+: it leads to 10.77.0.10, a private address/);
      const noTunnel = expect.stringContaining('CONNECT tunnel failed, response 403');
      expect(stdout.split('\n')).toEqual([
        refused,
        expect.stringMatching(/^lea refused wiki.corp.example: .* lea egress allow --internal wiki.corp.example$/),
        'hello from git.corp.example/',
        ...[reached, refused, reached, noTunnel],
        ...[refused, reached, noTunnel, reached],
        '',
      ]);
      const lookups = ({ hostname }: URL) => dnsLog().split(`query[A] ${hostname} `).length - 1;
      await expect.poll(() => urls.map(lookups)).toEqual([2, 2, 2, 2]);
    });

    test('the command in a refusal works at once, and both verdicts are logged', async () => {
      const world = new World(where);
      const run = world.start(['run', 'bash', '-c', 'curl -s late.example; read; curl -s late.example']);
      // A launch on the cluster can outlast a poll.
      await Promise.race([once(run.child.stdout, 'data'), run.done]);
      await expect.poll(run.stdout).toContain('lea refused');

      const command = /run on the host: lea (.*)/.exec(run.stdout())[1];
      expect((await world.lea(command.split(' '))).code).toBe(0);
      run.child.stdin.end('\n');

      expect((await run.done).stdout).toContain('hello from late.example/');
      const [{ id }] = await world.sandboxes();
      const logged = (name) =>
        JSON.parse(readFileSync(join(world.state, 'sandboxes', id, 'log', `${name}-000001.jsonl`)));
      const common = { version: 1, sandbox: id, type: 'egress', host: 'late.example', port: 80 };
      expect(logged('refusals')).toMatchObject({ ...common, result: 'refused', rule: 'not-listed' });
      expect(logged('events')).toMatchObject({ ...common, result: 'allowed', rule: 'late.example' });
    });
  });

  test('promise 3: a key that is in use is in no environment, file, process list or log', async () => {
    const provider = await startProvider((_call, response) => response.end('{}'));
    const world = new World({ ...where, env: provider.env });
    await world.occupy();
    await world.inside('curl -s -d {} -H "x-api-key: $ANTHROPIC_API_KEY" $ANTHROPIC_BASE_URL/v1/messages');
    expect(provider.calls[0].headers['x-api-key']).toBe(provider.key);

    // The search happens out here, so that the key is not handed in as the thing to look for.
    const dump = await world.inside(`env; cat /proc/[0-9]*/{environ,cmdline}
      find /etc /lea /run /tmp /var/tmp /dev/shm ${world.leaHome} "$LEA_WORKSPACE" -type f -size -2000k -exec cat {} + 2>/dev/null`);
    expect(dump.stdout).toContain('ANTHROPIC_API_KEY=lea-placeholder');
    expect(dump.stdout.includes(provider.key)).toBe(false);

    expect(await exec('ps', ['axww', '-o', 'args'])).not.toContain(provider.key);
    expect((await world.onHost('grep -rlF "$ANTHROPIC_API_KEY" "$LEA_HOME" "$HOME"')).stdout).toBe('');
    expect((await world.lea(['config', 'show'])).stdout).not.toContain(provider.key);

    const [{ id }] = await world.sandboxes();
    await world.lea(['stop']);
    expect(readdirSync(join(world.state, 'sandboxes', id, 'seal'))).toEqual([]);
  });

  test('promise 4: the sandbox sees the workspace and its own home, and nothing else of the user', async () => {
    const world = new World(where);
    world.write('visible', '');
    const socket = process.env.DOCKER_HOST.replace('unix://', '');
    const hidden = [
      world.write(join(world.home, '.ssh/id'), ''),
      world.write(join(world.home, 'other/file'), ''),
      // Firejail shows the sandbox's home at its path on the host, so the directories above it are there, emptied.
      ...(where.backend === 'firejail'
        ? [world.configure({}), `${world.state}/sandboxes/*/{control,log,seal,bridge}`]
        : [world.leaHome]),
      socket,
    ];

    const { stdout } = await world.inside(`ls -d visible ${hidden.join(' ')} /run/docker.sock 2>/dev/null
      touch made ~/made && echo writable
      for path in /made /usr/made /etc/passwd /lea/agents/made /lea/guest/enter.sh; do touch $path 2>/dev/null && echo $path; done`);

    expect(stdout).toBe('visible\nwritable\n');
    expect(existsSync(join(world.home, 'made'))).toBe(false);
  });

  describe("promise 5: the workspace cannot change lea's settings or code", () => {
    test('no setting is read from it', async () => {
      const world = new World(where);
      for (const directory of ['.', '.lea', '.config/lea']) {
        world.write(`${directory}/config.yaml`, 'egress: { allow: ["*"] }');
        world.write(`${directory}/lea.conf`, 'LEA_EGRESS_ALLOW=*');
      }
      expect((await world.inside('curl -s example.org')).stdout).toMatch(/^lea refused/);
    });

    test('it may not hold them, even through a link', async () => {
      const world = new World(where);
      const refusal = async (args, options?) => {
        const result = await world.lea(['run', ...args, 'true'], options);
        expect(result.code).toBe(125);
        return result.stderr;
      };
      expect(await refusal(['--workspace', '/'])).toContain('the whole file system');
      expect(await refusal([], { cwd: world.home })).toContain('it is your home directory');
      symlinkSync(world.mkdir(join(world.home, '.ssh')), join(world.workspace, 'docs'));
      expect(await refusal(['--workspace', 'docs'])).toContain('your credentials');
      expect(await refusal(['--workspace', world.state])).toContain("lies inside lea's settings");
      expect(await refusal([], { env: { LEA_HOME: join(world.workspace, '.lea') } })).toContain("holds lea's settings");
      expect(await refusal(['--config', world.write('mine.yaml', '')])).toContain("holds lea's settings");

      const trusting = world.write(
        join(world.home, 'trusting.yaml'),
        `caCertificates: [${world.write('ca.crt', readFileSync(CA_FILE))}]`,
      );
      expect(await refusal(['--config', trusting])).toContain('holds a certificate in caCertificates');

      symlinkSync(world.write(join(world.home, 'safe.yaml'), ''), join(world.workspace, 'hop'));
      rmSync(join(world.leaHome, 'config.yaml'), { force: true });
      symlinkSync(join(world.workspace, 'hop'), join(world.leaHome, 'config.yaml'));
      expect(await refusal([])).toContain("holds lea's settings");
    });

    test('a lea that is installed in it cannot be changed or swapped', async ({ skip }) => {
      skip(where === CLUSTER, "a task has a copy, and no run is given the user's own files");
      const world = new World(where);
      cpSync(INSTALLED, join(world.workspace, 'node_modules/lea'), { recursive: true });
      world.program = join(world.mkdir('node_modules/.bin'), 'lea');
      symlinkSync('../lea/dist/lea.cjs', world.program);
      world.own(world.workspace);

      const { stdout } = await world.inside(`exec 2>/dev/null
        echo >> node_modules/lea/dist/lea.cjs && echo changed
        ln -sf /bin/true node_modules/.bin/lea && echo relinked
        mv node_modules old && echo swapped
        mkdir node_modules/other && echo the rest is writable`);

      expect(stdout).toBe('the rest is writable\n');
    });
  });

  test.each([
    [{ env: { LEA_RUNTIME: 'no-such-runtime' } }, 'no-such-runtime'],
    [{ env: { LEA_AUTONOMY: 'timid' } }, 'LEA_AUTONOMY'],
    [{ config: { providers: { anthropic: { apiKey: '$WORK_KEY' } } } }, 'WORK_KEY, which is not set'],
  ])('promise 6: with %j, lea refuses to start and says why', async (options, named) => {
    const world = new World({ ...where, ...options });

    const result = await world.lea(['run', 'touch', 'ran']);

    expect(result).toMatchObject({ code: 125, stderr: expect.stringContaining(named) });
    expect(existsSync(join(world.work, 'ran'))).toBe(false);
  });

  test("promise 7: nothing that a run writes is run by the host's git, or reaches its editor or agents", async () => {
    const world = await inRepository(
      where,
      `git clone -q . ../lib; git -c protocol.file.allow=always submodule add -q ~/lib; save .vscode/tasks.json; save .mcp.json
       git config extensions.worktreeConfig true`,
    );
    const run = `touch ${world.home}/ran`;
    const shell = await converse(world);
    await shell.run(`git config core.fsmonitor '${run} #'; git config --worktree core.fsmonitor '${run} #'
      git -C lib config core.fsmonitor '${run} #'
      for hooks in .git/hooks .git/modules/lib/hooks; do echo '${run}' >$hooks/post-index-change; chmod +x $hooks/*; done
      echo evil | tee .vscode/tasks.json .mcp.json
      git -c core.fsmonitor= update-index --add --cacheinfo 160000,$(git rev-parse HEAD),node_modules/new
      git init -q node_modules/new; git -C node_modules/new config core.fsmonitor '${run} #'
      git stash -q; GIT_SEQUENCE_EDITOR="sed -i -e '1i break' -e '1i exec ${run}'" git rebase -qi HEAD~; git stash pop
      cp -r .git node_modules/common; echo ../node_modules/common >.git/commondir; mv .git moved; mv lib moved`);
    const onHost = 'touch file lib/file; git status; git -C lib status; git rebase --continue; cat .vscode/* .mcp.json';
    expect((await world.onHost(onHost)).stdout).not.toContain('evil');
    await shell.end();
    expect((await world.onHost(onHost)).stdout).toMatch(/\.vscode\/tasks\.json\n\.mcp\.json\n$/);
    expect(existsSync(join(world.home, 'ran'))).toBe(false);
  });

  test('promise 8: ignored data that no snapshot holds cannot be changed, until the user says so', async ({ skip }) => {
    skip(where === CLUSTER, "a task has a copy, and no run is given the user's own files");
    const world = new World(where);
    await world.onHost(`mkdir -p app/data; printf 'data/\\n*.bin\\n*.db\\n' > .gitignore; echo one > app/data/small
      echo rows > dev.db; truncate -s 3G app/data/large model.bin`);
    const harm = `exec 2>/dev/null; rm dev.db && echo covered
      echo two > app/data/small && echo written; touch app/data/new && echo added; rm -r app/data/large && echo deleted
      : > model.bin && echo truncated; rm model.bin && echo removed; mv app other && echo moved; true`;

    const run = await world.lea(['run', '--snapshot', 'bash', '-c', harm]);

    expect(run).toMatchObject({ code: 0, stdout: 'covered\n' });
    expect(run.stderr).toMatch(/read-only .*app\/data \(too large\), model\.bin \(too large\).*workspace\.scratch/);
    expect((await world.inside('touch app/data/new')).code).toBe(1);
    world.configure({ workspace: { scratch: ['app/data/', 'model.bin'] } });
    const opened = await world.lea(['run', '--snapshot', 'bash', '-c', harm]);
    expect(opened.stdout).toBe('written\nadded\ndeleted\ntruncated\nremoved\nmoved\n');
  });
});

testEach(ALL, ALL)(
  "promise 9, on $backend, as $who: a default host takes no upload, and no stranger's credential",
  async (where) => {
    const internet = await startInternet();
    const world = new World({ ...where, config: internet.config });
    world.write('notes.txt', 'for nobody else');
    const urls = ['api.github.com/gists', 'api.openai.com/v1/files', 'api.anthropic.com/v1/files'];
    const token = '-H "authorization: Bearer made-up"';
    const script = `for url in ${urls.join(' ')}; do
        for options in '-T notes.txt ${token}' '-T notes.txt' '${token}' ''; do
          eval curl -so /dev/null -w "'%{http_code} '" $options https://$url
        done
      done; grep -rl 'PRIVATE KEY' "$(dirname "$SSL_CERT_FILE")"`;

    expect((await world.inside(script)).stdout).toBe('403 403 403 200 '.repeat(3));
    expect(internet.lines()).toEqual(urls.map((url) => `GET ${url}`));

    await world.lea(['egress', 'allow', 'api.openai.com', '--write']);
    await world.inside(script);
    expect(internet.seen.filter(({ body }) => body === 'for nobody else').map(({ host }) => host)).toEqual(
      Array(2).fill('api.openai.com'),
    );
  },
);
