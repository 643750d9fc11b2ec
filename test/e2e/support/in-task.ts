import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { POD } from '../../../src/protocol/pods.ts';
import { sandboxId, tasksDirectory } from '../../../src/sandbox/identity.ts';
import { createNamespace, deleteNamespace, kubeconfigFor, kubectl, namespaceName, tokenFor } from './namespace.ts';
import type { World } from './world.ts';

const TASK = 'it';

/** It waits for the namespace, and then becomes lea, with the task named in each command that is about a sandbox. */
const wrapper = (lea: string, ready: string, sandbox: string) => `#!/bin/bash
until [ -e ${ready} ]; do sleep 0.05; done
[ -s ${ready} ] && cat ${ready} >&2 && exit 99
for word; do
  [ $isValue ] && isValue= && continue
  case $word in
    --allow | --config | --env | --model | --provider | --shell-path | --workspace) isValue=1 ;;
    -*) ;;
    *) command=$word && break ;;
  esac
done
case "$command: $* " in
  *' --task '*) ;;
  :* | run:* | shell:* | claude:* | codex:* | gemini:* | opencode:* | forward:* | 'stop: stop ') set -- --task ${TASK} "$@" ;;
  'rm: rm ') set -- rm ${sandbox} ;;
esac
exec ${lea} "$@"
`;

/** Only tasks run on a cluster. This gives a world a namespace there, and a lea that puts each launch into one task. */
export class InTask {
  readonly name = TASK;
  readonly program: string;
  readonly #world: World;
  readonly #namespace = namespaceName();

  constructor(world: World) {
    const namespace = this.#namespace;
    const ready = join(world.root, 'ready');
    const script = wrapper(world.program, ready, sandboxId(world.workspace, TASK));
    this.program = world.write(join(world.root, 'in-task/lea'), script, 0o755);
    this.#world = world;
    const opening = createNamespace(namespace)
      .then(() => tokenFor(namespace))
      .then((token) => world.write(join(world.home, '.kube/config'), kubeconfigFor(namespace, token), 0o600))
      .then(
        () => world.write(ready, ''),
        (error) => world.write(ready, String(error)),
      );
    onTestFinished(async () => void (await opening.then(() => deleteNamespace(namespace))), 60_000);
  }

  get copy(): string {
    const { env, workspace } = this.#world;
    return join(tasksDirectory({ state: join(env.LEA_HOME, 'state') }, workspace), TASK, 'copy');
  }

  /** The agent's pod, if there is one. */
  async pod(): Promise<string | undefined> {
    const args = [`--namespace=${this.#namespace}`, 'get', 'pods', '--selector=dev.lea.role=agent', '--output=name'];
    return (await kubectl(args)) || undefined;
  }

  /** Runs a script in the copy that the pod has, as the cluster's admin: lea carries files only between runs. */
  async inVolume(script: string): Promise<string> {
    const exec = [
      'exec',
      await this.pod(),
      '--container=sidecar',
      '--',
      'sh',
      '-c',
      `cd ${POD.volume}/copy; ${script}`,
    ];
    return kubectl([`--namespace=${this.#namespace}`, ...exec]);
  }
}
