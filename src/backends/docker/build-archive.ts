import { basename } from 'node:path';
import { Readable } from 'node:stream';
import { createGzip } from 'node:zlib';
import { pack } from 'tar-stream';
import { trustFiles } from '../system-files.ts';
import { trustArguments } from './agent-dockerfile.ts';
import type { Recipe } from './recipes.ts';

/** In the user's context, where it clashes with nothing. */
const OWN_TRUST = '.lea.trust';

/** A build's context. It is compressed, since engines have mistaken a plain archive for something else. */
export function archiveOf({ files, programs, custom }: Recipe, authorities: string[]): Readable {
  const archive = pack();
  const runnable = new Set(programs);
  const addTrust = (directory: string) => {
    archive.entry({ name: directory, type: 'directory', mode: 0o755 });
    for (const [path, content] of Object.entries(trustFiles(authorities))) {
      archive.entry({ name: `${directory}/${basename(path)}`, mode: 0o644 }, content);
    }
  };
  const isAmended = custom !== undefined && authorities.length > 0;
  if (isAmended) addTrust(OWN_TRUST);
  if (!custom || copiesTrust(String(files[custom.name]), Object.keys(files))) addTrust('trust');
  for (const [name, content] of Object.entries(files)) {
    const sent = isAmended && name === custom.name ? withTrust(String(content)) : content;
    archive.entry({ name, mode: runnable.has(name) ? 0o755 : 0o644 }, sent);
  }
  archive.finalize();
  return Readable.from(archive).pipe(createGzip({ level: 1 }));
}

/** As lea's own Dockerfile does, which a user's may have followed. */
function copiesTrust(dockerfile: string, names: string[]): boolean {
  return /^[ \t]*COPY[ \t]+trust\b/im.test(dockerfile) && !names.some((name) => name.startsWith('trust/'));
}

/** Makes each stage of the user's Dockerfile trust the company's authorities while it is built. */
export function withTrust(dockerfile: string): string {
  const awaited: string[] = [];
  let isContinued = false;
  const lines = dockerfile.split('\n').map((line) => {
    const text = line.trim();
    if (awaited.length > 0 && !isContinued) {
      if (text === awaited[0]) awaited.shift();
      return line;
    }
    if (text === '' || text.startsWith('#')) return line;
    const isStage = !isContinued && /^FROM\s.*[^\\]$/i.test(text);
    isContinued = text.endsWith('\\');
    awaited.push(...[...text.matchAll(/(?:^|\s)\d*<<-?["']?([a-z_]\w*)/gi)].map(([, word = '']) => word));
    return isStage ? `${line}\nCOPY ${OWN_TRUST}/ /lea/trust/\n${trustArguments()}`.trimEnd() : line;
  });
  return lines.join('\n');
}
