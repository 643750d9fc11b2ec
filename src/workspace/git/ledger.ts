import { existsSync, mkdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { keyOf } from './repository.ts';

export const GITLINK = '160000';

/** What a tree or an index has at one path. */
export interface Content {
  /** One character for each byte. */
  path: string;
  mode: string;
  id: string;
}

/** A submodule is judged by its path alone: what is in it passes its own repository's gate. */
export function contentKey({ path, mode, id }: Content): string {
  return `${mode} ${mode === GITLINK ? '' : id} ${path}`;
}

/**
 * The content that runs have brought into one repository, and which of it the user has accepted. Each record is an
 * empty file, so the sandboxes of several worktrees can share it without a lock.
 */
export class Ledger {
  readonly #directory: string;

  constructor(ledgers: string, common: string) {
    this.#directory = join(ledgers, keyOf(common));
  }

  has(list: 'accepted' | 'unaccepted', content: Content): boolean {
    return existsSync(join(this.#directory, list, keyOf(contentKey(content))));
  }

  add(list: 'accepted' | 'unaccepted', content: Content): void {
    if (this.has(list, content)) return;
    mkdirSync(join(this.#directory, list), { recursive: true, mode: 0o700 });
    writeFileSync(join(this.#directory, list, keyOf(contentKey(content))), '');
  }

  /** Differs after something is accepted. */
  stamp(): string {
    return String(statSync(join(this.#directory, 'accepted'), { throwIfNoEntry: false, bigint: true })?.mtimeNs);
  }
}
