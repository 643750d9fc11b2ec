import type { Base } from './base.ts';
import type { Gate } from './gate.ts';
import type { Objects } from './objects.ts';
import type { Refs } from './ref-files.ts';
import type { Checkout } from './repository.ts';
import type { Sides } from './sides.ts';

/** What a step can tell of how it went. */
export interface Outcome {
  /** The text is made plain before anyone sees it. */
  say(message: string): void;
  /** A lock or a race was in the way. */
  retry(): void;
}

/** One round for one repository. Each step moves `base` on for what it has carried. */
export interface Round extends Sides, Outcome {
  base: Base;
  /** Those in the workspace. */
  checkouts: Checkout[];
  /** The entries of all the others. */
  elsewhere: string[];
  /** Kept up to date as refs are moved. */
  hostRefs: Refs;
  ownRefs: Refs;
  /** The names of the user's remotes. */
  remotes: string[];
  /** False while the sandbox cannot see the user's objects. */
  canBringIn: boolean;
  objects: Objects;
  gate: Gate;
}
