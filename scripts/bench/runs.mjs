import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { exec } from './lab.mjs';
import { medians } from './rounds.mjs';

const ECHO = 'stty raw -echo; echo ready; exec cat';
const LIBRARY_USER = `
  const lines = require('node:readline').createInterface(process.stdin);
  const opened = require(process.argv[2]).openSandbox({ backend: 'docker' });
  lines.on('close', async () => (await opened).close()).on('line', async () => {
    const sandbox = await opened;
    const start = performance.now();
    const { exitCode } = await sandbox.exec(['true']);
    console.log(exitCode === 0 ? performance.now() - start : 'failed');
  });
`;

/** What a running sandbox costs, under Docker. The peers use a plain container of the same image. */
export async function* runs(lab) {
  const workspace = lab.workspace('runs');
  await lab.lea(['run', '--backend', 'docker', 'true'], workspace);
  const agent = await lab.inspect(workspace, 'agent');
  const peer = await exec('docker', ['run', '--detach', '--rm', '--init', agent.Config.Image, 'sleep', '600']);
  lab.atClose(() => exec('docker', ['rm', '--force', peer]));

  const script = join(lab.root, 'library-user.cjs');
  writeFileSync(script, LIBRARY_USER);
  const library = lab.converse(lab.start(['node', script, join(dirname(lab.program), 'index.cjs')], workspace));
  const dockerExec = async () => (await lab.run(['docker', 'exec', peer, 'true'])).ms;
  const [execMs, dockerMs] = await medians(51, [() => library.ask({}), dockerExec], 10);
  await library.end();
  const beside = { name: '`docker exec`', value: dockerMs };
  yield { what: "The library's `exec`, sandbox open", unit: 'ms', lea: execMs, peer: beside, atMost: 0.25 };

  const commands = [`${lab.program} run -q --backend docker`, `docker exec -it ${peer}`];
  const terminals = await Promise.all(
    commands.map((command) => openTerminal(lab, `${command} sh -c '${ECHO}'`, workspace)),
  );
  const [lea, value] = await medians(
    301,
    terminals.map(({ press }) => press),
    100,
  );
  for (const { close } of terminals) await close();
  yield { what: "A keystroke's echo", unit: 'µs', lea, peer: { name: '`docker exec -it`', value }, atMost: 1 };

  await sleep(30_000);
  const total = await lab.residentBytes(workspace);
  yield { what: 'Monitor, proxy and guest together, idle', unit: 'MB', lea: total / 1e6, atMost: 200 };
}

async function openTerminal(lab, command, cwd) {
  const child = await lab.terminal(command, cwd);
  const press = async () => {
    await sleep(5);
    const start = performance.now();
    child.stdin.write('x');
    await once(child.stdout, 'data');
    return (performance.now() - start) * 1000;
  };
  return { press, close: () => child.kill() && once(child, 'close') };
}
