import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import type { Finding } from '../../../backends/diagnosis.ts';
import type { Overview } from '../feed.ts';
import { counted } from '../format.ts';
import { useQuery } from '../hooks.ts';
import { Button } from '../parts/controls.tsx';
import { Panel } from '../parts/panel.tsx';
import { Badge, Code, Empty, Problem, Prose } from '../parts/text.tsx';

export function Doctor({ sandboxes }: Pick<Overview, 'sandboxes'>) {
  const [round, setRound] = useState(0);
  const again = <Button onPress={() => setRound(round + 1)}>Check again</Button>;
  return (
    <>
      <Examination round={round} tools={again} isOpen={sandboxes.length === 0} />
      {sandboxes.map(({ id, workspace }) => (
        <Examination
          key={id}
          sandbox={id}
          round={round}
          tools={
            <span class="muted">
              <Code text={workspace} />
            </span>
          }
        />
      ))}
    </>
  );
}

interface ExaminationProps {
  sandbox?: string;
  round: number;
  tools: ComponentChildren;
  /** What passed is listed too. */
  isOpen?: boolean;
}

function Examination({ sandbox, round, tools, isOpen = false }: ExaminationProps) {
  const { value = [], failure, isBusy } = useQuery('doctor', { sandbox }, round);
  const those = (wanted: Finding['status']) => value.filter(({ status }) => status === wanted);
  return (
    <Panel title={sandbox ?? 'This machine'} tools={tools}>
      {isBusy ? <Empty>Checking…</Empty> : <Problem failure={failure} />}
      {!isBusy && <Findings findings={[...those('fail'), ...those('warn')]} />}
      {!isBusy && those('ok').length > 0 && (
        <details class="passed" open={isOpen}>
          <summary>{counted(those('ok').length, 'check')} passed</summary>
          <Findings findings={those('ok')} />
        </details>
      )}
    </Panel>
  );
}

function Findings({ findings }: { findings: Finding[] }) {
  return (
    <ul class="rows">
      {findings.map(({ code, status, cause, fix }) => (
        <li key={code + cause}>
          <Badge word={status} />
          <div class="what">
            <Prose hasLines text={cause} />
            {fix && (
              <small>
                <Prose hasLines text={fix} />
              </small>
            )}
          </div>
        </li>
      ))}
    </ul>
  );
}
