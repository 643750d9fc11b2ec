import { type Command, Option } from 'commander';
import { LeaError } from '../../errors.ts';
import { type Consent, type KubeOptions, refreshKube } from '../../integrations/kube/refresh.ts';
import { isYes } from '../../policy/text.ts';
import { currentCaller } from '../caller.ts';
import { define, jsonOption, optionsOf, placeOptions } from '../grammar.ts';
import { print, printJson } from '../output.ts';
import { ask } from '../prompt.ts';

export function register(program: Command): void {
  const kube = define(program, {
    usage: 'kube',
    summary: 'let a sandbox look at a Kubernetes cluster',
    examples: ['lea kube refresh'],
  });
  define(kube, {
    usage: 'refresh',
    summary: 'give this workspace a view-only token for eight hours, creating its service account if need be',
    options: [
      new Option('--context <name>', "the kubectl context to use (default: kubectl's current one)"),
      new Option('-n, --namespace <name>', 'view this namespace only'),
      new Option('--service-account <[namespace/]name>', 'use this account, and create nothing in the cluster'),
      new Option('-y, --yes', 'create the service account without asking'),
      jsonOption(),
      ...placeOptions(),
    ],
    examples: [
      'lea kube refresh',
      'lea kube refresh --context staging --namespace shop',
      'lea kube refresh --service-account shop/reader',
    ],
  }).action((_options, self) => refresh(optionsOf(self)));
}

async function refresh(options: KubeOptions & { yes?: boolean; json?: boolean }): Promise<void> {
  const caller = currentCaller();
  const consent: Consent = async (context, objects) => {
    caller.report.note(`To be created in the cluster of ${context}:${objects.map((each) => `\n  ${each}`).join('')}`);
    if (options.yes || !process.stdin.isTTY || !process.stderr.isTTY || isYes(await ask('Create them? [y/N] '))) return;
    throw new LeaError('Nothing was created.', 'To use an account that exists, give --service-account.');
  };
  const access = await refreshKube(caller, options, consent);
  if (options.json) return printJson(access);

  const scope = options.namespace ? `the namespace ${options.namespace}` : 'every namespace';
  const where = options.serviceAccount === undefined ? `${scope} of ${access.context}` : access.context;
  print(`The sandbox of ${access.workspace} can view ${where}, as ${access.serviceAccount}.`);
  print(`The token expires ${describeExpiry(Date.parse(access.expires))}. Inside, it is in ~/.kube/lea/config.`);
}

function describeExpiry(expires: number): string {
  const minutes = Math.round((expires - Date.now()) / 60_000);
  const left = minutes % 60 === 0 ? `${minutes / 60} h` : `${minutes} min`;
  return `in ${left}, at ${new Date(expires).toISOString().replace('.000', '')}`;
}
