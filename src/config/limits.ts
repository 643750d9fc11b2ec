import { LeaError } from '../errors.ts';

/** How much a settings file may hold. docs/reference/settings.md states these. */
export const LIMITS = { bytes: 1024 * 1024, depth: 20, values: 100_000, aliases: 1_000 } as const;

const TOLD: Record<keyof typeof LIMITS, [limit: string, fix: string]> = {
  bytes: ['1 MiB', 'Check that it is the right file, or shorten its lists: a domain covers its subdomains.'],
  depth: ['20 levels of nesting', 'Check its brackets and indentation: no setting lies that deep.'],
  values: ['100,000 values, counting all that each alias stands for', 'Shorten its lists, or use fewer aliases.'],
  aliases: ['1,000 anchors and aliases', 'Write some of them out.'],
};

export class PastLimit extends LeaError {
  readonly limit: keyof typeof LIMITS;

  /** `subject` ends in its verb, as in "config.yaml is". */
  constructor(subject: string, limit: keyof typeof LIMITS) {
    super(`${subject} past the limit for a settings file: ${TOLD[limit][0]}.`, TOLD[limit][1]);
    this.limit = limit;
  }

  static byChange(path: string, limit: keyof typeof LIMITS): PastLimit {
    return new PastLimit(`lea changed nothing, since ${path} would be`, limit);
  }
}
