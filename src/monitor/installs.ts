import { mkdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { DiskFull, isDiskFull, LeaError } from '../errors.ts';
import { plainText, some } from '../policy/text.ts';
import type { SandboxFiles } from '../sandbox/identity.ts';
import { digest } from '../system/digest.ts';
import { readReplaceable, writeStored } from '../system/files.ts';
import { childOf, lineage } from '../system/names.ts';
import { installMarkedBy, linkedFiles, separate, takesPackages } from '../workspace/dependencies/hard-links.ts';
import { identityAt, type Listing, statusAt } from '../workspace/listing.ts';
import type { Watcher } from '../workspace/watcher.ts';
import { LinkProbe, type Runs } from './link-probe.ts';

const POLL_MS = 20;
/** After so long with no change, an install counts as over. */
const QUIET_MS = 500;
const MOST_WAIT_MS = 30_000;

/** By install, its stamp when it was last found to have no link. */
const schema = z.object({ version: z.literal(1), stamps: z.record(z.string(), z.string()) });

export interface InstallParts extends Runs {
  workspace: string;
  files: SandboxFiles;
  watcher: Watcher;
  /** What no run can write, so that its links do no harm. A copy of a hidden file would not be hidden. */
  skips(path: string): boolean;
}

interface Install {
  identity: string | undefined;
  /** Only of the directories that packages are added to. */
  listing: Listing;
  /** What has changed since it was last looked at. */
  touched: Set<string>;
  /** Whether it may have links. */
  isDue: boolean;
}

/** Keeps the packages that are installed in a workspace apart from the host's stores. */
export class InstallWatch {
  readonly probe: LinkProbe;
  readonly #parts: InstallParts;
  readonly #installs = new Map<string, Install>();
  #clean: Map<string, string> | undefined;
  #changedAt = Number.NEGATIVE_INFINITY;

  constructor(parts: InstallParts) {
    this.#parts = parts;
    this.probe = new LinkProbe(parts, { isDue: () => this.#due.length > 0, findsLink: () => this.#findLink() });
  }

  /** Takes the installs from the notable paths of the workspace's listing. */
  follow(found: Iterable<string>): void {
    const { workspace, watcher, skips } = this.#parts;
    const tops = new Set([...found].flatMap((path) => installMarkedBy(path) ?? []).filter((top) => !skips(top)));
    for (const [top, { identity, listing }] of this.#installs) {
      if (tops.has(top) && identity === identityAt(childOf(workspace, top))) continue;
      watcher.forget(listing);
      this.#installs.delete(top);
    }
    for (const top of tops) if (!this.#installs.has(top)) this.#watch(top);
  }

  has(path: string): boolean {
    return lineage(path).some((top) => this.#installs.has(top));
  }

  /** Puts a copy in the place of every link. No run may be running. */
  async separate(): Promise<void> {
    const { workspace, skips } = this.#parts;
    // A copy made under the package manager's hands could miss its last change.
    const deadline = performance.now() + MOST_WAIT_MS;
    while (this.probe.isExposed && !this.#isQuiet && performance.now() < deadline) await sleep(POLL_MS);
    try {
      for (const [top, install] of this.#due) {
        const left: string[] = [];
        await this.#sweep(top, install, async () => {
          let isFound = false;
          for await (const path of linkedFiles(workspace, top, skips)) {
            isFound = true;
            if (!separate(workspace, path)) left.push(plainText(path));
          }
          return isFound;
        });
        if (left.length > 0) throw stillLinked(plainText(top), left);
      }
    } catch (error) {
      throw isDiskFull(error) ? new DiskFull(workspace) : error;
    }
    this.probe.startAnew();
  }

  close(): void {
    this.follow([]);
  }

  get #due(): [string, Install][] {
    return [...this.#installs].filter(([, { isDue }]) => isDue);
  }

  get #isQuiet(): boolean {
    return performance.now() - this.#changedAt > QUIET_MS;
  }

  #watch(top: string): void {
    const { workspace, watcher, isBusy } = this.#parts;
    const root = childOf(workspace, top);
    const touch = (paths: string[]) => {
      install.isDue = true;
      if (!isBusy()) return;
      this.#changedAt = performance.now();
      for (const path of paths) install.touched.add(childOf(top, path));
      this.probe.start();
    };
    const identity = identityAt(root);
    const listing = watcher.watch(root, { enters: takesPackages, notes: takesPackages, onChange: touch });
    const install: Install = { identity, listing, touched: new Set(), isDue: true };
    this.#installs.set(top, install);
    touch(['']);
  }

  /** While packages are being added, only the new ones are read. */
  async #findLink(): Promise<boolean> {
    const { workspace, skips } = this.#parts;
    const hasLink = async (path: string) => !(await linkedFiles(workspace, path, skips).next()).done;
    for (const [top, install] of this.#due) {
      const touched = [...install.touched];
      install.touched.clear();
      for (const path of touched) if (await hasLink(path)) return true;
      if (this.#isQuiet && (await this.#sweep(top, install, () => hasLink(top)))) return true;
    }
    return false;
  }

  /** Gives what `findsLinks` does, unless the install is as it was when it last had none. */
  async #sweep(top: string, install: Install, findsLinks: () => Promise<boolean>): Promise<boolean> {
    const { files } = this.#parts;
    this.#clean ??= new Map(Object.entries(readReplaceable(files.separated, schema)?.stamps ?? {}));
    const { stamp, isSettled } = stampOf(install.listing);
    if (this.#clean.get(top) !== stamp) {
      const isFound = await findsLinks();
      if (isFound || !isSettled || stampOf(install.listing).stamp !== stamp) return isFound;
      this.#clean.set(top, stamp);
      mkdirSync(files.directory, { recursive: true, mode: 0o700 });
      const stamps = Object.fromEntries([...this.#clean].filter(([one]) => this.#installs.has(one)));
      const stored: z.infer<typeof schema> = { version: 1, stamps };
      writeStored(files.separated, stored);
    }
    install.isDue = false;
    return false;
  }
}

/** Every install changes one of these directories, and no run can set a change time. */
function stampOf({ root, found }: Listing): { stamp: string; isSettled: boolean } {
  const statuses = ['', ...[...found].sort()].flatMap((path) => statusAt(childOf(root, path)) ?? []);
  return {
    stamp: digest(statuses.map(({ ino, ctimeNs }) => `${ino}:${ctimeNs}`).join()),
    isSettled: statuses.every(({ ctimeMs }) => Math.abs(Date.now() - Number(ctimeMs)) > QUIET_MS),
  };
}

function stillLinked(top: string, left: string[]): LeaError {
  return new LeaError(
    `A run could change files outside the workspace through ${some(left, 3)}: lea cannot replace these hard links.`,
    `Delete ${top} and install again, or add it to workspace.private.`,
  );
}
