import { createHash } from 'node:crypto';
import { createReadStream, renameSync } from 'node:fs';
import { join } from 'node:path';
import { nameOf, parentOf } from '../../system/names.ts';
import { copyOut } from './quarantine.ts';
import type { Sides } from './sides.ts';

const OBJECT = /^lfs\/objects\/([0-9a-f]{2})\/([0-9a-f]{2})\/\1\2[0-9a-f]{60}$/;

/** Copies out the LFS objects that the user lacks. Gives the names of those that are not what they are named for. */
export async function carryLfs({ host, own, tag }: Sides): Promise<string[]> {
  if (own.kind('lfs/objects') !== 'directory') return [];
  const draft = `lfs/tmp/lea-${tag}`;
  const damaged: string[] = [];
  for (const path of own.walk('lfs/objects').filter((name) => OBJECT.test(name) && !host.kind(name))) {
    host.makeDirectory(parentOf(draft));
    host.remove(draft);
    if (!(await copyOut(own, path, join(host.path, draft)))) continue;
    // The copy is what is checked, since the sandbox can still write the original.
    const hash = createHash('sha256');
    for await (const chunk of createReadStream(join(host.path, draft))) hash.update(chunk);
    if (hash.digest('hex') === nameOf(path)) {
      host.makeDirectory(parentOf(path));
      renameSync(join(host.path, draft), join(host.path, path));
    } else {
      host.remove(draft);
      damaged.push(nameOf(path));
    }
  }
  return damaged;
}
