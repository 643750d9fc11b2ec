import { plainText } from '../../../policy/text.ts';
import { hrefOf } from '../address.ts';
import type { Overview } from '../feed.ts';
import { counted, moment } from '../format.ts';
import { useQuery } from '../hooks.ts';
import { usePages } from '../parts/controls.tsx';
import { Panel } from '../parts/panel.tsx';
import { Badge, Code, Empty, Prose } from '../parts/text.tsx';

interface RisksProps {
  runs: Overview['risks'];
  unchecked: Overview['unchecked'];
  sandboxes: string[];
}

export function Risks({ runs, unchecked, sandboxes }: RisksProps) {
  const all = runs.flatMap((run) => run.risks.map((risk) => ({ run, risk })));
  const { page, pager } = usePages(all, 10, 'Changes');
  const { value: workspaces = [] } = useQuery('workspaces', {}, sandboxes.length);
  const canShow = (sandbox: string) => sandboxes.includes(sandbox) || workspaces.some(({ id }) => id === sandbox);
  return (
    <Panel title="Risky changes">
      {runs.length + unchecked.length === 0 && (
        <Empty>
          No recent run or apply has left a change that your host would run. <a href={hrefOf('changes')}>Changes</a> has
          the rest, and the files that are held.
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
                {!canShow(sandbox) && ', in a sandbox that has been removed'}
              </small>
            </div>
            {canShow(sandbox) && (
              <a href={hrefOf('changes', { sandbox, run, file: path })} aria-label={`Diff of ${plainText(path)}`}>
                Diff
              </a>
            )}
          </li>
        ))}
      </ul>
      {pager}
      {runs
        .filter(({ omitted }) => omitted > 0)
        .map(({ run, sandbox, started, omitted }) => (
          <p key={run} class="note">
            The run of {moment(started)} in {sandbox} made {counted(omitted, 'more risky change')} than can be listed.
            See <kbd>lea diff</kbd>
          </p>
        ))}
      {unchecked.map(({ sandbox, reason }) => (
        <p key={sandbox} class="note">
          <Prose hasLines text={`${sandbox} may have more. ${reason}`} />
        </p>
      ))}
    </Panel>
  );
}
