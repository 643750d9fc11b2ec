import type { SandboxPlan } from '../backends/backend.ts';
import { imagePlan } from '../backends/image.ts';
import { type BackendChoice, chooseBackend } from '../backends/select.ts';
import { certificateFiles, readCertificates } from '../config/certificates.ts';
import type { ResolvedSettings } from '../config/layers.ts';
import { loadSettings } from '../config/load.ts';
import { agentStore, type Paths } from '../config/paths.ts';
import { guardedPaths } from '../integrations/lock-family/directory.ts';
import { currentUser } from '../system/user.ts';
import { checkDockerfile } from './dockerfile.ts';
import { installationDirectories } from './exposure.ts';
import { type PlaceFiles, placeFiles } from './identity.ts';
import { makePlan } from './plan.ts';
import { findReadOnly, scopeOf } from './read-only.ts';
import type { Caller, SandboxTarget } from './target.ts';
import { readOnlyPaths, surveyView, type View, viewMounts } from './view.ts';

/** The sandbox that a caller's settings ask for. */
export interface Launch extends SandboxTarget {
  files: PlaceFiles;
  resolved: ResolvedSettings;
  choice: BackendChoice;
  plan: SandboxPlan;
  view: View;
}

export function propose(caller: Caller, target: SandboxTarget): Launch {
  const { paths } = caller;
  const { place, overrides } = target;
  const files = placeFiles(paths, place);
  const resolved = loadSettings(paths, overrides, place);
  const view = surveyView(resolved, place, files, paths.home);
  const plan = planFor(paths, resolved, files, view);
  checkDockerfile(paths, plan);
  return {
    ...target,
    files,
    resolved,
    plan,
    view,
    choice: chooseBackend(resolved.settings.backend, caller, place.workspace),
  };
}

/** The same proposal, with the read-only data that a new snapshot has found. */
export function replan({ paths }: Caller, proposal: Launch): Launch {
  const { resolved, files } = proposal;
  const view = { ...proposal.view, readOnly: findReadOnly(files, proposal.view, scopeOf(resolved.settings.workspace)) };
  return { ...proposal, view, plan: planFor(paths, resolved, files, view) };
}

function planFor(paths: Paths, resolved: ResolvedSettings, files: PlaceFiles, view: View): SandboxPlan {
  return makePlan(resolved, {
    workspace: view.workspace,
    files,
    agentStore: agentStore(paths),
    user: currentUser(),
    image: imagePlan(resolved, paths.home),
    authorities: readCertificates(certificateFiles(resolved.settings, paths.home)),
    protect: [...installationDirectories(), ...guardedPaths(view.lockFamily), ...readOnlyPaths(view)],
    mounts: viewMounts(view, files),
    hidden: view.hidden,
    readOnly: view.readOnly.map(({ path }) => path),
  });
}
