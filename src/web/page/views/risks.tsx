import { hrefOf } from '../address.ts';
import type { Overview } from '../feed.ts';
import { moment } from '../format.ts';
import { usePages } from '../parts/controls.tsx';
import { Panel } from '../parts/panel.tsx';
import { Badge, Code, Empty, Prose } from '../parts/text.tsx';

export function Risks({ runs }: { runs: Overview['risks'] }) {
  const all = runs.flatMap((run) => run.risks.map((risk) => ({ run, risk })));
  const { page, pager } = usePages(all, 10, 'Changes');
  return (
    <Panel title="Risky changes">
      {all.length === 0 && (
        <Empty>
          No run has changed a file that your host would run. For every change, run <kbd>lea diff</kbd>
        </Empty>
      )}
      <ul class="rows">
        {page.map(({ run: { run, sandbox, program, started, live }, risk: { path, what, why } }) => (
          <li key={JSON.stringify([run, path, what])}>
            <Badge word="risky" />
            <div class="what">
              <Code text={path} />
              <small>
                <Prose text={`${what}: ${why}`} />
              </small>
              <small>
                {moment(started)} · {sandbox} · <Code text={program} />
                {live && ', still running'}
              </small>
            </div>
            <a href={hrefOf('changes', { sandbox })} aria-label={`Diff of ${sandbox}`}>
              Diff
            </a>
          </li>
        ))}
      </ul>
      {pager}
    </Panel>
  );
}
