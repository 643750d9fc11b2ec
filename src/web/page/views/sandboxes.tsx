import { hrefOf } from '../address.ts';
import type { Overview } from '../feed.ts';
import { moment } from '../format.ts';
import { usePages } from '../parts/controls.tsx';
import { Panel } from '../parts/panel.tsx';
import { Badge, Code, Empty } from '../parts/text.tsx';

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
        {page.map(({ id, state, backend, workspace, runs }) => (
          <li key={id}>
            <Badge word={state} />
            <div class="what">
              <Code text={id} />
              <small>
                <Code text={workspace} /> · {backend}
              </small>
              {runs.map((run) => (
                <small key={run.id} class="run">
                  <Code text={run.program} /> since {moment(run.started)}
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
