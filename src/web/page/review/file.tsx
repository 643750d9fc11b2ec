import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import type { ListedFile } from '../../review/types.ts';
import { whole } from '../format.ts';
import { useQuery } from '../hooks.ts';
import { Button } from '../parts/controls.tsx';
import { Badge, Code, Problem, Prose } from '../parts/text.tsx';
import { Lines } from './lines.tsx';

/** No path is longer. */
const WHOLE_PATH = 4_096;

interface FileProps {
  listing: string;
  index: number;
  file: ListedFile;
  isSplit: boolean;
  tools: ComponentChildren;
}

/** One page of one patch is in the document at a time, whatever the diff's size. */
export function File({ listing, index, file, isSplit, tools }: FileProps) {
  const { path, status, kind, risks, afterRun, renamedFrom, heldIn } = file;
  return (
    <article class="file" aria-label="The open file">
      <header>
        <Badge word={renamedFrom === undefined ? status : 'renamed'} />
        <h3 class="what">
          {renamedFrom !== undefined && (
            <>
              <Code text={renamedFrom} most={WHOLE_PATH} /> →{' '}
            </>
          )}
          <Code text={kind === 'directory' ? `${path}/` : path} most={WHOLE_PATH} />
        </h3>
        {tools}
      </header>
      {heldIn && (
        <p class="remark warn">
          <Prose text={`It reaches your checkout only if you accept it. What is held: ${heldIn.join(', ')}.`} />
        </p>
      )}
      {risks.map(({ what, why }) => (
        <p key={what} class="remark warn">
          <Prose text={`Risky: ${what}: ${why}`} />
        </p>
      ))}
      {afterRun && <p class="remark muted">Written after the run ended</p>}
      <Patch key={`${listing} ${index}`} listing={listing} index={index} path={path} isSplit={isSplit} />
    </article>
  );
}

function Patch({ listing, index, path, isSplit }: Pick<FileProps, 'listing' | 'index' | 'isSplit'> & { path: string }) {
  const [page, setPage] = useState(0);
  const { value: patch, failure, isBusy } = useQuery('reviewPatch', { listing, file: index, page });
  if (!patch) return failure ? <Problem failure={failure} /> : <p class="remark muted">Reading…</p>;
  const { notes, rows, pages, added, removed } = patch;
  const turn = (to: number) => setPage(Math.max(0, Math.min(pages - 1, Math.trunc(to) || 0)));
  const words = [...(rows.length > 0 ? [`+${whole(added)} -${whole(removed)}`] : []), ...notes];
  return (
    <div aria-busy={isBusy}>
      <div class="remark">
        <span class="what muted">
          <Prose text={words.join(' · ') || 'The content is the same.'} />
        </span>
        {pages > 1 && (
          <>
            <label class="field">
              Part
              <input
                type="number"
                min={1}
                max={pages}
                value={page + 1}
                onInput={({ currentTarget: { value } }) => value && turn(Number(value) - 1)}
              />
              of {whole(pages)}
            </label>
            <Button isOff={page === 0} onPress={() => turn(page - 1)}>
              Previous part
            </Button>
            <Button isOff={page === pages - 1} onPress={() => turn(page + 1)}>
              Next part
            </Button>
          </>
        )}
      </div>
      {rows.length > 0 && <Lines path={path} rows={rows} isSplit={isSplit} />}
      {page < pages - 1 && <p class="note">The patch goes on in part {whole(page + 2)}.</p>}
    </div>
  );
}
