import { type Command, Option } from 'commander';
import { PROJECT_FILE } from '../../config/trusted.ts';
import { checkExposure } from '../../sandbox/exposure.ts';
import { findTarget, type SandboxOptions } from '../../sandbox/target.ts';
import { reviewTrust, revokeTrust } from '../../sandbox/trust/review.ts';
import { currentCaller } from '../caller.ts';
import { define, jsonOption, optionsOf, placeOptions } from '../grammar.ts';
import { print, printJson } from '../output.ts';
import { askToTrust } from '../trust.ts';

interface TrustOptions extends SandboxOptions {
  revoke?: boolean;
  yes?: boolean;
  json?: boolean;
}

export function register(program: Command): void {
  define(program, {
    usage: 'trust',
    summary: `review ${PROJECT_FILE} and the project's Dockerfile, and use them`,
    options: [
      new Option('--revoke', 'use nothing of the project any more'),
      new Option('-y, --yes', 'do not ask first'),
      jsonOption().conflicts(['yes', 'revoke']),
      ...placeOptions(),
    ],
    examples: ['lea trust', 'lea trust --revoke'],
  }).action((_options, self) => trust(optionsOf(self)));
}

async function trust({ revoke, yes = false, json, ...options }: TrustOptions): Promise<void> {
  const caller = currentCaller();
  const target = findTarget(caller, options);
  checkExposure(caller, target);
  if (revoke) {
    await revokeTrust(caller, target);
    return print(`Nothing of ${target.place.workspace} is trusted now.`);
  }
  const review = reviewTrust(caller, target);
  const { changes, entries, files } = review;
  if (json) return printJson({ changes, entries });
  if (changes.length > 0) return askToTrust(caller, target, review, yes);
  print(
    files.size > 0
      ? 'Nothing has changed since you trusted it.'
      : `There is no ${PROJECT_FILE} to trust. To write one: lea init --project`,
  );
}
