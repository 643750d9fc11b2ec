import { useEffect, useRef, useState } from 'preact/hooks';
import type { RunStatus } from '../../../protocol/run-status.ts';
import { hrefOf, useAddress } from '../address.ts';
import { moment } from '../format.ts';
import { useNow, useQuery } from '../hooks.ts';
import { Button, usePages } from '../parts/controls.tsx';
import { GrantButton } from '../parts/grant-button.tsx';
import { useAction, useNotify } from '../parts/notices.tsx';
import { Panel } from '../parts/panel.tsx';
import { Badge, Code, Empty, Problem } from '../parts/text.tsx';
import { type Seen, Viewing } from '../terminal/viewing.ts';

const LIST_MS = 2_000;

export function Terminal() {
  const { run } = useAddress().choices;
  return run ? <RunTerminal key={run} id={run} /> : <Runs />;
}

function Runs() {
  const { value, failure } = useQuery('runs', {}, useNow(LIST_MS));
  const { page, pager } = usePages(value?.runs ?? [], 20, 'Runs');
  return (
    <Panel title="Runs">
      <Problem failure={failure} />
      {value?.faults.map((fault) => (
        <Problem key={fault.cause} failure={fault} />
      ))}
      {!value && !failure && <Empty>Looking for runs…</Empty>}
      {value?.runs.length === 0 && value.faults.length === 0 && (
        <Empty>
          Nothing is running. Start a run in a project with <kbd>lea --detach claude</kbd>
        </Empty>
      )}
      <ul class="rows">
        {page.map((run) => (
          <li key={run.id}>
            <Badge word={run.queued ? 'queued' : 'running'} />
            <About run={run} />
            <a href={hrefOf('terminal', { run: run.id })} aria-label={`Watch ${run.id}`}>
              Watch
            </a>
          </li>
        ))}
      </ul>
      {pager}
    </Panel>
  );
}

function About({ run: { id, program, task, workspace, sandbox, started } }: { run: RunStatus }) {
  return (
    <div class="what">
      <Code text={program} most={80} />
      {task && (
        <>
          {' in the task '}
          <Code text={task} />
        </>
      )}
      <small>
        <Code text={workspace ?? sandbox} /> · <Code text={id} /> · started {moment(started)}
      </small>
    </div>
  );
}

function RunTerminal({ id }: { id: string }) {
  const { choices, choose } = useAddress();
  const notify = useNotify();
  const { act, isBusy } = useAction();
  const [seen, setSeen] = useState<Seen>({ phase: 'connecting' });
  const [viewing, setViewing] = useState<Viewing>();
  const screen = useRef<HTMLElement>(null);
  const state = useRef<HTMLParagraphElement>(null);
  useEffect(() => {
    if (!screen.current) return;
    const opened = new Viewing(id, screen.current, {
      onChange: setSeen,
      onFailure: (failure) => notify({ failure }),
      // Not to the button, which a stray Enter would press.
      onLeave: () => state.current?.focus(),
    });
    setViewing(opened);
    return () => opened.close();
  }, [id]);
  const hasReader = choices.reader === 'on';
  useEffect(() => viewing?.display.setScreenReader(hasReader), [viewing, hasReader]);

  const { phase, run, isTyping, failure } = seen;
  const start = () => viewing && act('Turning typing on', () => viewing.startTyping(), 'Typing was turned on.');
  const tools = (
    <>
      {failure && <Button onPress={() => viewing?.follow()}>Try again</Button>}
      {run && <a href={hrefOf('changes', { sandbox: run.sandbox })}>Changes</a>}
      <a href={hrefOf('terminal')}>All runs</a>
    </>
  );
  return (
    <Panel title="Terminal" tools={tools}>
      {run && (
        <div class="toolbar">
          <About run={run} />
          <label class="field">
            <input
              type="checkbox"
              checked={hasReader}
              onChange={() => choose({ reader: hasReader ? undefined : 'on' }, { replace: true })}
            />
            Screen reader
          </label>
        </div>
      )}
      <Problem failure={failure} />
      <div class={`terminal-frame ${isTyping ? 'typing' : phase}`}>
        <div class="terminal-state">
          <p ref={state} role="status" tabIndex={-1}>
            <State seen={seen} />
          </p>
          {isTyping && <Button onPress={() => viewing?.leave()}>Stop typing</Button>}
          {!isTyping && run?.hasTerminal && phase !== 'exited' && (
            <GrantButton isPrimary isOff={phase !== 'live' || isBusy} onPress={start}>
              Start typing
            </GrantButton>
          )}
        </div>
        <section ref={screen} class="terminal-screen" aria-label="The sandbox's output" />
        <p class="terminal-caption">
          The sandbox draws everything in the dark box. None of it comes from lea.
          {seen.isCut && (
            <>
              {' Earlier output is left out: see '}
              <kbd>lea logs {run?.id}</kbd>
            </>
          )}
        </p>
      </div>
    </Panel>
  );
}

function State({ seen: { phase, run, exitCode, isTyping } }: { seen: Seen }) {
  if (isTyping) {
    return (
      <>
        <strong>Typing.</strong> Your keys go to the run. <kbd>Ctrl-]</kbd> leaves.
      </>
    );
  }
  const [word, rest] = {
    connecting: ['Connecting…', ''],
    queued: ['Queued.', 'It shows here once its turn comes.'],
    live: ['Watching.', run?.hasTerminal ? 'No key reaches the run.' : 'This run has no terminal to type into.'],
    lost: ['Not connected.', 'This is out of date. Trying again.'],
    exited: exitCode === null ? ['Exited.', 'Its code was not kept.'] : [`Exited with code ${exitCode}.`, ''],
    failed: ['Not shown.', ''],
  }[phase];
  return (
    <>
      <strong>{word}</strong> {rest}
    </>
  );
}
