import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { AGENTS } from '../../agents/catalogue.ts';
import { LeaError } from '../../errors.ts';
import { INSIDE } from '../../policy/inside.ts';
import { isWithin } from '../../policy/paths.ts';
import { sharedFiles } from '../../protocol/layout.ts';
import { writeAtomic } from '../../system/files.ts';
import { realPath } from '../../system/links.ts';
import { findProgram, SYSTEM_PATH } from '../../system/programs.ts';
import { accountHome } from '../../system/user.ts';
import type { Mount } from '../../workspace/mounts/arrange.ts';
import { writeHosts } from '../accounts.ts';
import type { Host, RunSpec, RunStreams, SandboxPlan } from '../backend.ts';
import { NativeBackend } from '../native/backend.ts';
import { entryVariables, type NativeRun } from '../native/connection.ts';
import { hostArchitecture, sandboxFilter } from '../native/filter.ts';
import { sceneFor } from '../native/scene.ts';
import { isShown } from '../native/system-view.ts';
import { systemFiles } from '../system-files.ts';
import { gateScript } from './gate.ts';
import { startFirejail } from './process.ts';
import { firejailProfile } from './profile.ts';
import { isMask, OTHER_BACKENDS, refuseSubstitutions } from './refusals.ts';
import { type Moves, planMoves, relocate } from './relocation.ts';
import { filesOf, sshWrapper, writeTree } from './tree.ts';

const GATE_FILE = `${INSIDE.guest}/gate.pl`;

/** Takes away from the host's file system, with a setuid program. So it needs no user namespace. */
export class FirejailBackend extends NativeBackend {
  constructor(program: string, host: Host) {
    super('firejail', program, host);
  }

  override check(plan: SandboxPlan): void {
    super.check(plan);
    refuseSubstitutions(plan);
    requirements();
  }

  protected async confine(plan: SandboxPlan, spec: RunSpec, streams: RunStreams): Promise<NativeRun> {
    const { perl, home } = requirements();
    const directory = this.registry.directoryOf(plan.id);
    const tree = join(directory, 'tree');
    const scene = sceneFor(this.host, plan, spec);
    const isCopied = ({ target }: Mount) => isWithin(target, INSIDE.root) && target !== INSIDE.sockets;
    const mounts = [...scene.mounts.filter((mount) => !isCopied(mount)), ...plan.mounts];
    const ssh = findProgram('ssh', SYSTEM_PATH);
    const files = Object.assign(
      systemFiles(plan, { system: 'host' }),
      ...scene.mounts.filter(isCopied).map(filesOf),
      ssh && sshWrapper(ssh, tree),
      { [GATE_FILE]: Buffer.from(gateScript(hostArchitecture())) },
    );
    const moves = planMoves(mounts, Object.keys(files), tree);
    writeTree(tree, files, moves);

    const { lines, walls } = firejailProfile({
      hostname: plan.id,
      hostsFile: writeHosts(directory, plan.id).source,
      home,
      tops: readdirSync('/', { withFileTypes: true }).flatMap((top) => (top.isSymbolicLink() ? [] : `/${top.name}`)),
      system: scene.system,
      shown: [
        { path: tree, writable: false },
        ...mounts.filter((mount) => !isMask(mount, plan)).map(({ source, writable }) => ({ path: source, writable })),
      ],
      hidden: [
        ...scene.conceal.filter((path) => isShown(path, scene.system)),
        ...mounts.filter((mount) => isMask(mount, plan)).map(({ target }) => target),
      ],
    });
    this.#warnOfHooks(spec);

    const command = relocateCommand(spec, moves);
    const variables = Object.entries(scene.env).map(([name, value]) => [name, relocate(value, moves)]);
    const orders = {
      filter: sandboxFilter(hostArchitecture()),
      sockets: sharedFiles(plan.directory).sockets,
      env: { ...Object.fromEntries(variables), ...entryVariables(command, streams) },
      command: ['/bin/sh', relocate(`${INSIDE.guest}/confine.sh`, moves), ...command],
    };
    const profile = join(directory, `${spec.id}.profile`);
    writeAtomic(profile, `${lines.join('\n')}\n`);
    try {
      const gate = [perl, relocate(GATE_FILE, moves)];
      return await startFirejail({ program: this.endpoint, profile, gate, walls, orders }, streams);
    } finally {
      rmSync(profile, { force: true });
    }
  }

  #warnOfHooks({ env }: RunSpec): void {
    const agent = Object.entries(AGENTS).find(([name]) => name === env.LEA_AGENT)?.[1];
    if (!agent?.hookSwitch) return;
    this.host.report.warn(
      `on firejail, ${agent.title} runs without lea's settings in /etc: its tool calls are not logged or counted, ` +
        "lea estop tool cannot freeze them, and it is not given lea's instructions. " +
        'Your own hooks do not run if their scripts lie in its directory in your home',
    );
  }
}

/** lea writes an agent's command line. Any other is the user's, and stays as it is unless it names the guest. */
function relocateCommand({ command, env }: RunSpec, moves: Moves): string[] {
  return command.map((word) => (env.LEA_AGENT || isWithin(word, INSIDE.guest) ? relocate(word, moves) : word));
}

function requirements(): { perl: string; home: string } {
  const perl = findProgram('perl', SYSTEM_PATH);
  if (perl === undefined) {
    throw new LeaError('The firejail backend needs Perl, to load the seccomp filter.', 'Install the perl package.');
  }
  const home = accountHome();
  if (home === undefined)
    throw new LeaError('Firejail needs your user to be in the user database.', `${OTHER_BACKENDS}.`);
  return { perl, home: realPath(home) };
}
