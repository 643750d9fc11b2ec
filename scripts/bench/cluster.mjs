import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { startCountingRelay } from './counting-relay.mjs';
import { exec } from './lab.mjs';
import { KUBECTL, makeNamespace, REGISTRY } from './namespace.mjs';
import { makeRepository } from './repository.mjs';
import { median, medians } from './rounds.mjs';

const ROUNDS = 5;
const FILES = 1_000;
const TOGETHER = 20;
const QUIET_SECONDS = 20;
/** For the calls that follow a step without holding it up. */
const SETTLE_MS = 1_500;
/** The least that the namespace admits. */
const RESTRICTED = {
  securityContext: { runAsNonRoot: true, runAsUser: 1000, seccompProfile: { type: 'RuntimeDefault' } },
  containers: [{ securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } } }],
};

/** Tasks on the testbed's cluster: how soon one starts, what it asks of the API server, and whether many can start. */
export async function* cluster(lab) {
  const namespace = await makeNamespace(lab);
  const [workspace, larger] = await prepare(lab);
  yield* firstOutput(lab, workspace, larger, namespace);
  yield* calls(lab, workspace, namespace);
  yield* together(lab, workspace);
}

async function prepare(lab) {
  // A small program stands in for the agent, whose size does not slow a node that has the image.
  const agents = { small: { package: 'yaml' } };
  lab.configure({ backend: 'kubernetes', kubernetes: { registry: REGISTRY }, agent: 'small', agents });
  const [workspace, larger] = [lab.workspace('small'), join(lab.home, 'larger')];
  await lab.run(['git', 'add', '.'], workspace);
  await lab.run(
    ['git', '-c', 'user.name=bench', '-c', 'user.email=bench@example.com', 'commit', '-m', 'All'],
    workspace,
  );
  makeRepository(larger, FILES);
  lab.own(larger);
  const setting = async (name) => `npm_config_${name}=${await exec('npm', ['config', 'get', name])}`;
  await lab.run(['env', await setting('registry'), await setting('cafile'), lab.program, 'build'], workspace);
  return [workspace, larger];
}

async function* firstOutput(lab, workspace, larger, { kubectl }) {
  const { pushes } = JSON.parse(readFileSync(join(lab.state, 'pushes.json'), 'utf8'));
  const { name, digest } = pushes.find((push) => push.name.includes('/lea-agent:'));
  const time = async (command, cwd) => {
    const start = performance.now();
    const child = lab.start(command, cwd);
    child.stdin.on('error', () => {}).end('hello\n');
    const first = new Promise((resolve) => child.stdout.once('data', () => resolve(performance.now() - start)));
    const [[code], said, errors] = await Promise.all([once(child, 'close'), text(child.stdout), text(child.stderr)]);
    if (code !== 0 || !said.startsWith('hello')) throw new Error(`${command.join(' ')} exited with ${code}\n${errors}`);
    return first;
  };

  let count = 0;
  const taskIn = (cwd) => async () => {
    const ms = await time([lab.program, 'run', '--task', `new-${++count}`, 'echo', 'hello'], cwd);
    await lab.lea(['drop', '--yes', `new-${count}`], cwd);
    return ms;
  };
  const plain = async () => {
    const pod = `plain-${++count}`;
    const containers = RESTRICTED.containers.map((container) => ({ ...container, name: pod }));
    const overrides = `--overrides=${JSON.stringify({ spec: { ...RESTRICTED, containers } })}`;
    const flags = ['--attach', '--stdin', '--quiet', '--restart=Never', '--override-type=strategic', overrides];
    // It would lose what `echo` printed before it had attached.
    const ms = await time([KUBECTL, 'run', pod, `--image=${name}@${digest}`, ...flags, '--command', 'cat']);
    await kubectl('delete', 'pod', pod);
    return ms;
  };
  const [lea, value] = await medians(ROUNDS, [taskIn(workspace), plain], 1);
  const [withFiles] = await medians(3, [taskIn(larger)], 0);
  const peer = { name: '`kubectl run`', value };
  yield { what: 'A new task on a cluster, to its first output', unit: 'ms', lea, peer, atMost: 2 };
  yield { what: `The same, ${FILES.toLocaleString('en')} files`, unit: 'ms', lea: withFiles, beside: peer };
}

async function* calls(lab, workspace, namespace) {
  const relay = await startCountingRelay(lab, namespace.cluster);
  namespace.connectTo(relay.cluster);
  const after = async (ms) => {
    await sleep(ms);
    return relay.take();
  };
  const run = lab.converse(lab.start([lab.program, 'run', '--quiet', '--task', 'counted', 'cat'], workspace));
  await run.ask('hello');
  const start = await after(SETTLE_MS);
  const quiet = await after(QUIET_SECONDS * 1000);
  await run.end();
  const end = await after(SETTLE_MS);
  await lab.lea(['stop', '--all']);
  const stop = await after(SETTLE_MS);
  await lab.lea(['drop', '--yes', 'counted'], workspace);
  const drop = relay.take();
  namespace.connectTo(namespace.cluster);

  const minutes = QUIET_SECONDS / 60;
  yield { what: 'API calls to start a task', unit: 'calls', lea: start.calls.length };
  yield { what: 'While it runs', unit: 'calls a minute', lea: quiet.calls.length / minutes };
  yield { what: 'Streams that it holds open', unit: 'streams', lea: quiet.streams };
  yield { what: 'In them, while it is silent', unit: 'bytes a minute', lea: quiet.bytes / minutes };
  yield { what: 'At the end of its run', unit: 'calls', lea: end.calls.length };
  yield { what: 'To stop its sandbox', unit: 'calls', lea: stop.calls.length };
  yield { what: 'To drop it', unit: 'calls', lea: drop.calls.length };
}

async function* together(lab, workspace) {
  const names = Array.from({ length: TOGETHER }, (_, index) => `many-${index}`);
  const failed = new Set();
  const forEach = (work) =>
    Promise.all(
      names.map((name) =>
        work(name).catch((error) => {
          if (!failed.has(name)) console.error(`bench: ${error.message}`);
          failed.add(name);
        }),
      ),
    );
  const start = performance.now();
  await forEach((name) => lab.lea(['run', '--task', name, 'sh', '-c', 'echo "by $0" >"$0.txt"', name], workspace));
  const seconds = (performance.now() - start) / 1000;
  await forEach(async (name) => {
    const { stdout } = await lab.lea(['diff', '--task', name], workspace);
    const added = stdout.match(/^\+by .*/gm);
    if (String(added) !== `+by ${name}`) throw new Error(`the diff of ${name} shows ${added}`);
  });
  yield { what: `Of ${TOGETHER} tasks started at once, those that fail`, unit: 'tasks', lea: failed.size, atMost: 0 };
  yield { what: 'Until the last has ended', unit: 's', lea: seconds };
  yield { what: "A task's monitor, as its share of memory", unit: 'MB', lea: median(monitorSizes(lab)) };
}

/** Proportional set sizes, in which the pages of Node are divided among all that share them. */
function monitorSizes(lab) {
  const read = (pid, file) => {
    try {
      return readFileSync(`/proc/${pid}/${file}`, 'utf8');
    } catch {
      return '';
    }
  };
  return readdirSync('/proc')
    .filter((pid) => read(pid, 'cmdline').includes(`monitor.cjs\0${lab.state}\0`))
    .map((pid) => (/^Pss:\s+(\d+)/m.exec(read(pid, 'smaps_rollup'))[1] * 1024) / 1e6);
}
