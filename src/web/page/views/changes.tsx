import { useMemo, useState } from 'preact/hooks';
import { plainLine, splitTrailingBlanks } from '../../../policy/text.ts';
import type { Change } from '../../../workspace/snapshots/changes.ts';
import { hrefOf } from '../address.ts';
import type { Answer } from '../client.ts';
import { counted, moment } from '../format.ts';
import { useQuery } from '../hooks.ts';
import { Button, Choice, usePages } from '../parts/controls.tsx';
import { Panel } from '../parts/panel.tsx';
import { Badge, Code, Empty, Problem, Prose } from '../parts/text.tsx';

const LINE_KINDS: Record<string, string> = { '+': 'good', '-': 'bad', '@': 'muted' };

export function Changes({ sandboxes, wanted }: { sandboxes: string[]; wanted: string | undefined }) {
  const sandbox = sandboxes.find((id) => id === wanted) ?? sandboxes[0];
  const choose = (id: string) => location.assign(hrefOf('changes', { sandbox: id }));
  const tools = sandbox && <Choice label="Sandbox" value={sandbox} options={sandboxes} onChoose={choose} />;
  return (
    <Panel title="Changes" tools={tools}>
      {sandbox ? (
        <Diff key={sandbox} sandbox={sandbox} />
      ) : (
        <Empty>
          No sandboxes yet. Start one in a project with <kbd>lea</kbd>
        </Empty>
      )}
    </Panel>
  );
}

function Diff({ sandbox }: { sandbox: string }) {
  const { value: review, failure, isBusy, reload } = useQuery('diff', { sandbox });
  return (
    <>
      <div class="toolbar">
        <p class="what">
          {review === undefined && isBusy && 'Comparing…'}
          {review === null && (
            <>
              There is no snapshot to compare with. An agent's run takes one, and so does{' '}
              <kbd>lea run --snapshot CMD</kbd>
            </>
          )}
          {review && (
            <>
              {counted(review.changes.length + review.omitted, 'change')} since {moment(review.snapshot.taken)}, before{' '}
              <Code text={review.snapshot.program} />. {review.refsChanged && "Git's refs have changed too. "}
              {review.earlier.length > 0 && 'Earlier runs have changes too. '}
              <kbd>lea undo</kbd> takes a run back.
            </>
          )}
        </p>
        <Button isOff={isBusy} onPress={reload}>
          Compare again
        </Button>
      </div>
      <Problem failure={failure} />
      {review && <Files review={review} />}
    </>
  );
}

/** One patch is open at a time, which bounds the document whatever the diff's size. */
function Files({ review: { changes, omitted, uncovered } }: { review: NonNullable<Answer<'diff'>> }) {
  const { page, pager } = usePages(changes, 100, 'Files');
  const [open, setOpen] = useState(changes[0]?.path);
  return (
    <>
      <ul class="files">
        {page.map((change) => (
          <li key={change.path}>
            <FileButton change={change} isOpen={change.path === open} onOpen={setOpen} />
            {change.path === open && <Patch text={change.patch} />}
          </li>
        ))}
      </ul>
      {pager}
      {omitted > 0 && (
        <p class="note">
          Left out: {counted(omitted, 'change')}. For all of them, run <kbd>lea diff</kbd>
        </p>
      )}
      {uncovered.length > 0 && (
        <p class="note">
          Not covered:{' '}
          <Code text={uncovered.map(({ path, why, gone }) => `${path} (${gone ? 'gone' : why})`).join(', ')} />
        </p>
      )}
    </>
  );
}

function FileButton({ change, isOpen, onOpen }: { change: Change; isOpen: boolean; onOpen(path?: string): void }) {
  const { path, status, kind, risks, afterRun, renamedFrom } = change;
  return (
    <button type="button" aria-expanded={isOpen} onClick={() => onOpen(isOpen ? undefined : path)}>
      <Badge word={renamedFrom === undefined ? status : 'renamed'} />
      <span class="what">
        {renamedFrom !== undefined && (
          <>
            <Code text={renamedFrom} />
            {' -> '}
          </>
        )}
        <Code text={kind === 'directory' ? `${path}/` : path} />
        {afterRun && <small>Written after the run ended</small>}
        {risks.map(({ what, why }) => (
          <small key={what}>
            <Prose text={`${what}: ${why}`} />
          </small>
        ))}
      </span>
      {risks.length > 0 && <Badge word="risky" />}
    </button>
  );
}

function Patch({ text }: { text: string | undefined }) {
  const lines = useMemo(() => text?.replace(/\n$/, '').split('\n') ?? [], [text]);
  const { page, pager } = usePages(lines, 400, 'Lines');
  if (text === '') return <p class="note">The content is the same.</p>;
  if (text === undefined) {
    return (
      <p class="note">
        No patch is shown here. In the workspace, run <kbd>lea diff PATH</kbd>
      </p>
    );
  }
  return (
    <div class="patch">
      {page.map((line, at) => (
        <PatchLine key={at} line={line} />
      ))}
      {pager}
    </div>
  );
}

/** Never cut: the change may be anywhere in it. */
function PatchLine({ line }: { line: string }) {
  const [text, blanks] = splitTrailingBlanks(plainLine(line));
  return (
    <div class={LINE_KINDS[line.charAt(0)]}>
      <code>
        {text}
        {blanks && <mark>{blanks}</mark>}
      </code>
    </div>
  );
}
