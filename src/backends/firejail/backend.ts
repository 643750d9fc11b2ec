import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { AGENTS } from '../../agents/catalogue.ts';
import { INSTRUCTIONS_FILE } from '../../agents/instructions.ts';
import { LeaError } from '../../errors.ts';
import { INSIDE } from '../../policy/inside.ts';
import { isWithin } from '../../policy/paths.ts';
import { TRUST } from '../../policy/trust.ts';
import type { RunSpec } from '../../protocol/guest.ts';
import { sharedFiles } from '../../protocol/layout.ts';
import { writeAtomic } from '../../system/files.ts';
import { realPath } from '../../system/links.ts';
import { findProgram, SYSTEM_PATH } from '../../system/programs.ts';
import { accountHome } from '../../system/user.ts';
import type { Mount } from '../../workspace/mounts/arrange.ts';
import { writeHosts } from '../accounts.ts';
import type { Host, SandboxPlan } from '../backend.ts';
import { type Diagnosis, warn } from '../diagnosis.ts';
import { NO_LOOKUPS } from '../lookups.ts';
import { type Confinement, NativeBackend } from '../native/backend.ts';
import { hostArchitecture, sandboxFilter } from '../native/filter.ts';
import { type Scene, variablesIn } from '../native/scene.ts';
import { isShown } from '../native/system-view.ts';
import { systemFiles } from '../system-files.ts';
import { gateScript } from './gate.ts';
import { possibleLinks, withRoomFor } from './links.ts';
import { withFetchSupport } from './old-node.ts';
import { firejailConfinement } from './process.ts';
import { canName, firejailProfile } from './profile.ts';
import { isMask, OTHER_BACKENDS, refuseSubstitutions } from './refusals.ts';
import { type Moves, planMoves, relocate } from './relocation.ts';
import { filesOf, sshWrapper, writeTree } from './tree.ts';

const GATE_FILE = `${INSIDE.guest}/gate.pl`;

/** Takes away from the host's file system, with a setuid program. So it needs no user namespace. */
export class FirejailBackend extends NativeBackend {
  // Its network belongs to root, so nothing of the user's can answer on port 53, or add an address.
  readonly resolvesNames = false;
  protected readonly hasLimits = false;

  constructor(program: string, host: Host) {
    super('firejail', program, host);
  }

  async diagnose(): Promise<Diagnosis> {
    const fix = 'Give such a program the proxy, or use --backend docker or bubblewrap.';
    // Its walls are inspected at every start.
    return {
      checkUsable: async () => {},
      lookups: () => [warn('backend.lookups', `On firejail, ${NO_LOOKUPS}.`, fix)],
    };
  }

  override check(plan: SandboxPlan): void {
    super.check(plan);
    refuseSubstitutions(plan);
    homeOfAccount();
  }

  protected override sceneOf(plan: SandboxPlan, linked?: string[]): Scene {
    return withFetchSupport(super.sceneOf(plan, linked));
  }

  protected override canShow(path: string): boolean {
    return canName(path);
  }

  protected override adapt(plan: SandboxPlan, scene: Scene, spec: RunSpec): RunSpec {
    this.#warnOfHooks(spec);
    const moves = this.#moves(plan, scene);
    const possible = possibleLinks(plan, scene, homeOfAccount());
    const missing = plan.links?.filter((link) => !possible.includes(link));
    const variables = Object.entries(variablesIn(scene, spec.env)).map(([name, value]) => [
      name,
      relocate(missing?.find(({ path }) => path === value)?.target ?? value, moves),
    ]);
    return { ...spec, command: relocateCommand(spec, moves), env: Object.fromEntries(variables) };
  }

  protected async confine(plan: SandboxPlan, scene: Scene, name: string, command: string[]): Promise<Confinement> {
    const directory = this.registry.directoryOf(plan.id);
    const tree = this.#treeOf(plan);
    const home = homeOfAccount();
    const links = possibleLinks(plan, scene, home);
    const mounts = mountsOf(plan, withRoomFor(links, scene));
    const ssh = findProgram('ssh', SYSTEM_PATH);
    const files = Object.assign(
      systemFiles(plan, { system: 'host', resolvesNames: this.resolvesNames }),
      ...scene.mounts.filter(isCopied).map(filesOf),
      ssh && sshWrapper(ssh, tree),
      { [GATE_FILE]: Buffer.from(gateScript(hostArchitecture())) },
    );
    const moves = this.#moves(plan, scene);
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
    const orders = {
      filter: sandboxFilter(hostArchitecture()),
      sockets: sharedFiles(plan.directory).sockets,
      home,
      links,
      command: command.map((word) => relocate(word, moves)),
    };
    const profile = join(directory, `${name}.profile`);
    writeAtomic(profile, `${lines.join('\n')}\n`);
    const gate = [INSIDE.perl, relocate(GATE_FILE, moves)];
    return firejailConfinement({ program: this.endpoint, profile, gate, walls, orders });
  }

  #treeOf(plan: SandboxPlan): string {
    return join(this.host.paths.state, this.name, plan.id, 'tree');
  }

  #moves(plan: SandboxPlan, scene: Scene): Moves {
    const copies = [
      // Only the names matter, and the files of the authorities are slow to make.
      ...Object.keys(systemFiles({ ...plan, authorities: [] }, { system: 'host' })),
      ...Object.values(TRUST),
      ...scene.mounts.filter(isCopied).map(({ target }) => target),
    ];
    return planMoves(mountsOf(plan, scene), copies, this.#treeOf(plan));
  }

  #warnOfHooks({ env }: RunSpec): void {
    const agent = Object.entries(AGENTS).find(([name]) => name === env.LEA_AGENT)?.[1];
    // An agent that is told where its files are finds them wherever they have been moved.
    if (!agent?.hookSwitch || INSTRUCTIONS_FILE in agent.systemFiles('', 'full')) return;
    this.host.report.warn(
      `on firejail, ${agent.title} runs without lea's settings in /etc: its tool calls are not logged or counted, ` +
        "lea estop tool cannot freeze them, and it is not given lea's instructions. " +
        'Your own hooks do not run if their scripts lie in its directory in your home',
    );
  }
}

function isCopied({ target }: Mount): boolean {
  return isWithin(target, INSIDE.root) && target !== INSIDE.sockets;
}

function mountsOf(plan: SandboxPlan, scene: Scene): Mount[] {
  return [...scene.mounts.filter((mount) => !isCopied(mount)), ...plan.mounts];
}

/** lea writes an agent's command line. Any other is the user's, and stays as it is unless it names the guest. */
function relocateCommand({ command, env }: RunSpec, moves: Moves): string[] {
  return command.map((word) => (env.LEA_AGENT || isWithin(word, INSIDE.guest) ? relocate(word, moves) : word));
}

function homeOfAccount(): string {
  const home = accountHome();
  if (home === undefined)
    throw new LeaError('Firejail needs your user to be in the user database.', `${OTHER_BACKENDS}.`);
  return realPath(home);
}
