import { plainText } from '../../../policy/text.ts';
import { hrefOf } from '../address.ts';
import type { Overview } from '../feed.ts';
import { moment } from '../format.ts';
import { usePages } from '../parts/controls.tsx';
import { Panel } from '../parts/panel.tsx';
import { Badge, Code, Empty, Prose } from '../parts/text.tsx';

const ORDER = ['running', 'unknown', 'idle', 'stopped'];

export function Sandboxes({ sandboxes }: Pick<Overview, 'sandboxes'>) {
  const busiestFirst = sandboxes.toSorted((a, b) => ORDER.indexOf(a.state) - ORDER.indexOf(b.state));
  const { page, pager } = usePages(busiestFirst, 6, 'Sandboxes');
  return (
    <Panel title="Sandboxes">
      {sandboxes.length === 0 && (
        <Empty>
          No sandboxes yet. Start one in a project with <kbd>lea</kbd>
        </Empty>
      )}
      <ul class="rows">
        {page.map(({ id, state, backend, workspace, task, runs, problem }) => (
          <li key={id}>
            <Badge word={state} />
            <div class="what">
              <Code text={id} />
              <small>
                <Code text={workspace} />
                {task && (
                  <>
                    {' '}
                    · task <Code text={task} />
                  </>
                )}{' '}
                · {backend}
              </small>
              {problem && (
                <small class="fault">
                  <Prose hasLines text={problem} />
                </small>
              )}
              {runs.map((run) => (
                <small key={run.id} class="run">
                  <a
                    href={hrefOf('terminal', { run: run.id })}
                    aria-label={`Terminal of ${plainText(run.program)} in ${id}`}
                  >
                    <Code text={run.program} />
                  </a>{' '}
                  since {moment(run.started)}
                  {run.queued && ', queued'}
                  {run.detached && ', detached'}
                </small>
              ))}
            </div>
            <a href={hrefOf('changes', { sandbox: id })} aria-label={`Diff of ${id}`}>
              Diff
            </a>
          </li>
        ))}
      </ul>
      {pager}
    </Panel>
  );
}
