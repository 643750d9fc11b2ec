import { type Command, Option } from 'commander';
import { isShared, parseProjectFile } from '../../config/project-file.ts';
import { type Additions, PROJECT_FILE } from '../../config/trusted.ts';
import type { Addition } from '../../integrations/registries/offer.ts';
import { saveRegistries } from '../../integrations/registries/save.ts';
import { surveyRegistries } from '../../integrations/registries/survey.ts';
import { isYes } from '../../policy/text.ts';
import { unmetWishes } from '../../sandbox/devcontainer.ts';
import { checkExposure } from '../../sandbox/exposure.ts';
import { saveNeeds, saveWishes, writeProjectFile } from '../../sandbox/init.ts';
import { unmetNeeds } from '../../sandbox/needs.ts';
import { startDirectory } from '../../sandbox/program.ts';
import { describeLaunch } from '../../sandbox/resolve.ts';
import { type Caller, findTarget, type SandboxOptions, type SandboxTarget } from '../../sandbox/target.ts';
import { readProjectFile } from '../../sandbox/trust/files.ts';
import { reviewTrust, saveTrust } from '../../sandbox/trust/review.ts';
import { readDevcontainer, type Wish } from '../../workspace/detect/devcontainer.ts';
import { detectNeeds } from '../../workspace/detect/needs.ts';
import { declaredVersions } from '../../workspace/detect/versions.ts';
import { currentCaller } from '../caller.ts';
import { define, jsonOption, optionsOf, placeOptions } from '../grammar.ts';
import { print, printJson, printTable } from '../output.ts';
import { ask } from '../prompt.ts';
import { askToTrust } from '../trust.ts';

interface InitOptions extends SandboxOptions {
  project?: boolean;
  yes?: boolean;
  json?: boolean;
}

interface Proposal {
  setting: string;
  value: string;
  source: string;
}

const KEY_STORE = 'key store';
const CAVEATS: [RegExp, string][] = [
  [
    /^egress\.hostPorts$/,
    'The project chose these ports. The sandbox will reach whatever listens on them on this machine.',
  ],
  [
    /^(key store$|services\.)/,
    'The tokens stay outside. The sandbox can read all that they open below each base URL, and cannot publish.',
  ],
  [
    /^image\.(base|features)/,
    "The project chose this image and these features. They are built with the engine's network, and no allowlist.",
  ],
];

export function register(program: Command): void {
  define(program, {
    usage: 'init',
    summary: 'find what the project needs, and save it in your settings',
    options: [
      ...placeOptions(),
      new Option('--project', `save what a team can share in ${PROJECT_FILE} instead`),
      new Option('-y, --yes', 'save without asking'),
      jsonOption(),
    ],
    examples: ['lea init', 'lea init --json', 'lea init --project --yes'],
  }).action((_options, self) => init(optionsOf(self)));
}

async function init({ project, yes, json, ...options }: InitOptions): Promise<void> {
  const caller = currentCaller();
  const target = findTarget(caller, options);
  // A section for the home directory, say, would reach every project in it.
  checkExposure(caller, target);
  const { workspace } = target.place;
  const file = target.overrides.configFile ?? caller.paths.configFile;
  const launch = describeLaunch(caller, target);
  const isOwn = (setting: string) => !project || !isShared(setting);
  const needs = unmetNeeds(caller.paths, launch).filter(({ setting }) => isOwn(setting));
  const devcontainer = unmetWishes(launch);
  const wishes = devcontainer?.wishes.filter(({ path }) => isOwn(path.join('.'))) ?? [];
  const { additions, warnings } = await surveyRegistries(caller, launch);
  for (const warning of warnings) caller.report.warn(warning);
  const proposals = [...needs, ...wishes.map(proposalFrom(devcontainer?.file)), ...additions.map(proposalFor)];
  const shared = project ? sharedProposals(workspace) : [];
  const versions = declaredVersions(workspace, startDirectory(caller, workspace, {}));
  const leftOut = devcontainer?.leftOut.map((one) => ({ file: devcontainer.file, ...one })) ?? [];
  const hasNews = proposals.length + shared.length > 0;
  const save = async () => {
    if (shared.length > 0) await share(caller, target, shared);
    await saveNeeds(caller, options, needs);
    await saveWishes(caller, options, wishes);
    await saveRegistries(caller, options, additions);
  };

  if (json) {
    const saved = yes === true && hasNews;
    if (saved) await save();
    return printJson({ workspace, file, proposals, ...(project && { shared }), versions, leftOut, saved });
  }
  const versionRows = versions.map(({ tool, version, file, problem }) => [
    tool,
    problem ? `cannot be used: ${problem}` : version,
    file,
  ]);
  showTable('A run from here uses the versions that the project declares:', ['TOOL', 'VERSION', 'FROM'], versionRows);
  showTable(
    `Left out of ${devcontainer?.file}:`,
    ['KEY', 'BECAUSE'],
    leftOut.map(({ key, why }) => [key, why]),
  );
  if (!hasNews) return print(`Nothing to add for ${workspace}.`);
  show(`For ${workspace}:`, proposals);
  show(`For your team, in ${PROJECT_FILE}:`, shared);
  const again = `lea init${project ? ' --project' : ''} --yes`;
  if (!yes && !(await agrees(project))) return print(`Nothing was saved. To save it, run: ${again}`);
  await save();
  print(
    `Saved in ${[...(proposals.length > 0 ? [file] : []), ...(shared.length > 0 ? [PROJECT_FILE] : [])].join(' and ')}.`,
  );
  if ([...proposals, ...shared].some(({ setting }) => !setting.startsWith('egress.'))) {
    print('Hosts apply at once, and the rest from the next launch.');
  }
  if (shared.length > 0 || wishes.some(({ path }) => path[0] === 'image')) await offerTrust(caller, target, yes);
}

/** All that a team can share, whatever this user has already, unless the file has it. */
function sharedProposals(workspace: string): Proposal[] {
  const content = readProjectFile(workspace);
  const listed = content ? parseProjectFile(content) : {};
  const devcontainer = readDevcontainer(workspace);
  const all = [...detectNeeds(workspace), ...(devcontainer?.wishes.map(proposalFrom(devcontainer.file)) ?? [])];
  return all.filter(({ setting, value }) => isShared(setting) && !listed[setting]?.map(String).includes(value));
}

/** What the user has just agreed to needs no second yes, unless the workspace has more that they have not seen. */
async function share(caller: Caller, target: SandboxTarget, shared: Proposal[]): Promise<void> {
  const additions: Additions = {};
  for (const { setting, value } of shared) additions[setting] = [...(additions[setting] ?? []), value];
  writeProjectFile(target.place.workspace, additions);
  const review = reviewTrust(caller, target);
  const isShown = ({ setting, value, change }: (typeof review.entries)[number]) =>
    change === 'add' && additions[setting]?.includes(value);
  if (review.entries.every(isShown) && review.changes.every(({ path }) => path === PROJECT_FILE))
    await saveTrust(caller, target, review);
}

/** `--yes` is for the proposals, and not for files that nobody has seen. */
async function offerTrust(caller: Caller, target: SandboxTarget, yes: boolean | undefined): Promise<void> {
  const review = reviewTrust(caller, target);
  if (review.changes.length === 0) return;
  if (yes) print("Next, review the project's own files: lea trust");
  else await askToTrust(caller, target, review, false);
}

function proposalFrom(file: string | undefined): (wish: Wish) => Proposal {
  return ({ path, value, key }) => ({
    setting: path.join('.'),
    value: typeof value === 'object' ? JSON.stringify(value) : String(value),
    source: `${file}: ${key.split('.')[0]}`,
  });
}

/** It holds no secret. */
function proposalFor(addition: Addition): Proposal {
  const { source } = addition;
  if (addition.kind === 'key') return { setting: KEY_STORE, value: addition.name, source };
  if (addition.kind === 'entry') return { setting: `egress.${addition.list}`, value: addition.entry, source };
  return { setting: addition.path.join('.'), value: String(addition.value), source };
}

function show(title: string, proposals: Proposal[]): void {
  showTable(
    title,
    ['SETTING', 'ADD', 'BECAUSE OF'],
    proposals.map(({ setting, value, source }) => [setting, value, source]),
  );
  for (const [pattern, caveat] of CAVEATS) if (proposals.some(({ setting }) => pattern.test(setting))) print(caveat);
}

function showTable(title: string, heading: string[], rows: string[][]): void {
  if (rows.length === 0) return;
  print(`${title}\n`);
  printTable(heading, rows);
  print('');
}

async function agrees(project: boolean | undefined): Promise<boolean> {
  const question = `Save these${project ? '' : ' in your settings'}? [y/N] `;
  return process.stdin.isTTY && process.stdout.isTTY && isYes(await ask(question));
}
