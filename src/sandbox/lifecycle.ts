import { mkdirSync, rmSync, statSync } from 'node:fs';
import type { Backend } from '../backends/backend.ts';
import { openBackend } from '../backends/select.ts';
import { agentStore } from '../config/paths.ts';
import { LeaError } from '../errors.ts';
import { withGitHub } from '../integrations/github/policy.ts';
import { withSsh } from '../integrations/ssh/ssh.ts';
import { isWithin } from '../policy/paths.ts';
import { type Credentials, type ProxyPolicy, readPolicy } from '../protocol/policy.ts';
import { readStatus } from '../protocol/status.ts';
import { commandPolicy, withSavedCommands } from '../supervision/commands/policy.ts';
import { digest } from '../system/digest.ts';
import { waitUntil } from '../system/waiting.ts';
import { anchorTerms, isAnchor } from './anchors.ts';
import { differingCredentials, differingTerms, nextStep, type Terms, termsOf } from './diff.ts';
import { isStarted, type SandboxFiles } from './identity.ts';
import { currentCredentials } from './keys.ts';
import { awaitProxy, closeSeal, currentEgress, openSeal, publish } from './proxy-policy.ts';
import { readRecord, type SandboxRecord, writeRecord } from './record.ts';
import type { Launch } from './resolve.ts';
import type { Caller } from './target.ts';
import { liveLeases } from './tenancy.ts';
import { readOnlyPaths, writableBeside } from './view.ts';

const PROXY_DEADLINE_MS = 30_000;
const DIRECTORIES = "the workspace's directory, which has been replaced";
const LOCKS = 'the locks that are confirmed';

export interface Wish extends Launch {
  credentials: Credentials;
  walls: string;
}

export interface Entered {
  started: boolean;
  /** Its keys can be more than the launch brought. */
  policy: ProxyPolicy;
}

/** Starts the sandbox, or joins it, so that it is as wished. The caller holds the lock and the lease of `run`. */
export async function enter(caller: Caller, backend: Backend, wish: Wish, run: string): Promise<Entered> {
  const { files, place, overrides, plan, view } = wish;
  const terms: Terms = {
    ...termsOf(wish.resolved, overrides, wish.choice),
    ...anchorTerms(view),
    ...(plan.locks.length > 0 && { [LOCKS]: digest(JSON.stringify(plan.locks)) }),
    [DIRECTORIES]: mountedDirectories(wish),
  };
  const record = readRecord(files);
  const writable = [...new Set([...(record?.writable ?? []), ...writableBeside(view)])];
  const wanted: SandboxRecord = {
    version: 1,
    place,
    backend: wish.choice,
    overrides,
    terms,
    walls: wish.walls,
    writable,
  };

  const busy = liveLeases(files).some((lease) => lease.run !== run);
  const moved = record !== undefined && record.terms.backend !== terms.backend;
  const up = (await staysStarted(files)) && (moved ? busy : await isUp(backend, files.id));
  const published = up ? readPolicy(files)?.policy : undefined;
  const current = published && currentCredentials(caller.paths, published);
  const brought = currentCredentials(caller.paths, wish.credentials);
  const differences = [
    // A hidden file that has been deleted needs no mask.
    ...differingTerms(record?.terms ?? {}, terms).filter((term) => term in terms || !isAnchor(term)),
    ...(current ? differingCredentials(current, brought) : []),
  ];
  const step = nextStep({
    up,
    busy,
    differs: differences.length > 0,
    sameWalls: record?.walls === wish.walls && !differences.some((term) => term === DIRECTORIES || isAnchor(term)),
  });
  if (step === 'refuse') throw busyError(files, differences);

  const credentials = current && differences.length === 0 ? current : brought;
  if (step === 'start') {
    if (moved) await removeElsewhere(caller, record, files);
    await dismantle(backend, files);
    mkdirSync(agentStore(caller.paths), { recursive: true });
    openSeal(files);
  }
  if (step !== 'join') writeRecord(files, wanted);

  try {
    const basics = {
      sandbox: files.id,
      idleSeconds: wish.resolved.settings.idleMinutes * 60,
      // Read again under the lock: a rule saved since the first reading must not be lost.
      egress: currentEgress(caller.paths, wanted),
      commands: withSavedCommands(caller.paths, wanted, commandPolicy(wish)),
      authorities: plan.authorities,
      tokensPerDay: wish.resolved.settings.budget.tokensPerDay,
      routes: credentials.routes,
      secrets: credentials.secrets,
    };
    const policy = withSsh(caller.paths, withGitHub(caller.paths, wanted, basics));
    const generation = publish(files, policy);
    if (step === 'start') await backend.start(plan);
    await backend.verify(plan);
    if (!(await awaitProxy(files, generation, PROXY_DEADLINE_MS))) throw await silentProxyError(backend, files);
    return { started: step === 'start', policy };
  } catch (error) {
    if (step === 'start') await dismantle(backend, files).catch(() => {});
    throw error;
  }
}

/**
 * The secrets go first, so that they are gone even when the engine does not answer, and so that no launch joins what
 * is half removed. The caller holds the lock.
 */
export async function dismantle(backend: Backend, files: SandboxFiles): Promise<void> {
  closeSeal(files);
  await backend.remove(files.id);
  for (const path of [files.sockets, files.bridge]) rmSync(path, { recursive: true, force: true });
}

/** A mount follows its directory when that is moved or deleted, and never the new one at the same path. */
function mountedDirectories({ plan: { mounts, workspace }, view }: Launch): string {
  const isAnchored = (source: string) =>
    source === view.lockFamily?.path ||
    (source !== workspace && readOnlyPaths(view).some((path) => isWithin(path, source)));
  return mounts
    .filter(({ source }) => !isAnchored(source))
    .flatMap(({ source }) => (isWithin(source, workspace) ? statSync(source, { bigint: true }).ino : []))
    .join();
}

/** An idle proxy that is about to leave either sees the new lease and stays, or destroys its key. */
async function staysStarted(files: SandboxFiles): Promise<boolean> {
  const decided = await waitUntil(() => !isStarted(files) || readStatus(files)?.state !== 'leaving', 2_000);
  return decided && isStarted(files);
}

async function isUp(backend: Backend, id: string): Promise<boolean> {
  return (await backend.list()).some((presence) => presence.id === id && presence.up);
}

/** The earlier backend may be gone for good, which is often why the user has changed it. */
async function removeElsewhere(caller: Caller, record: SandboxRecord, files: SandboxFiles): Promise<void> {
  await dismantle(await openBackend(record.backend, caller), files).catch(() => {});
}

function busyError(files: SandboxFiles, differences: string[]): LeaError {
  return new LeaError(
    `The sandbox ${files.id} is in use, and this launch differs from it in ${differences.join(', ')}.`,
    `${differences.every((term) => isAnchor(term) || term === LOCKS) ? 'It must start again. Wait' : 'Launch with the same settings, wait'} for its runs to end, or end them with: lea stop`,
  );
}

async function silentProxyError(backend: Backend, files: SandboxFiles): Promise<LeaError> {
  const said = (await backend.proxyOutput(files.id)).trim();
  return new LeaError(`The sandbox's proxy does not answer.${said && `\n${said}`}`, 'Run lea stop and try again.');
}
