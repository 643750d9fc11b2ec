import { BACKENDS } from './lab.mjs';
import { installSrt } from './peers.mjs';
import { medians } from './rounds.mjs';

export async function* launches(lab) {
  const srt = await installSrt(lab);
  const timing = (command, cwd) => async () => (await lab.run(command, cwd)).ms;
  const runTrue = (backend, cwd) => timing([lab.program, 'run', '--backend', backend, 'true'], cwd);

  for (const [backend, title] of Object.entries(BACKENDS)) {
    const workspace = lab.workspace(backend);
    const [lea, value] = await medians(21, [runTrue(backend, workspace), timing([srt.program, 'true'], workspace)]);
    yield { what: `\`lea run true\`, warm, ${title}`, unit: 'ms', lea, peer: { name: srt.name, value }, atMost: 0.35 };
  }

  const workspace = lab.workspace('docker');
  const { Image } = (await lab.inspect(workspace, 'agent')).Config;
  const cold = () => lab.lea(['stop', '--all']).then(runTrue('docker', workspace));
  const [coldMs, dockerMs] = await medians(11, [cold, timing(['docker', 'run', '--rm', Image, 'true'])], 1);
  const docker = { name: '`docker run --rm`', value: dockerMs };
  yield { what: '`lea run true`, cold, Docker', unit: 'ms', lea: coldMs, peer: docker, atMost: 2 };

  const [helpMs, nodeMs] = await medians(51, [timing([lab.program, '--help']), timing(['node', '-e', '0'])]);
  yield { what: '`lea --help`', unit: 'ms', lea: helpMs, peer: { name: '`node -e 0`', value: nodeMs }, atMost: 1.5 };
}
