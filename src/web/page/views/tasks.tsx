import { useEffect, useRef, useState } from 'preact/hooks';
import type { Failure, TaskRow } from '../../api.ts';
import { link, stream } from '../client.ts';
import type { Overview } from '../feed.ts';
import { counted } from '../format.ts';
import { useHeld, useQuery } from '../hooks.ts';
import { CUT_SHORT } from '../link.ts';
import { Button } from '../parts/controls.tsx';
import { Panel } from '../parts/panel.tsx';
import { Empty, Problem } from '../parts/text.tsx';
import { inOrder, inPlace, needsUser } from '../task-order.ts';
import { NewTaskForm } from './new-task.tsx';
import { Task } from './task.tsx';

const RETRY_MS = 3_000;

export function Tasks({ overview: { approvals, sandboxes } }: { overview: Overview }) {
  const { rows, failure } = useTasks();
  const latest = inOrder(rows ?? []);
  const { shown, area } = useHeld(latest, (held) => inPlace(held, latest));
  const workspaces = useQuery('workspaces', {}, [...new Set(sandboxes.map(({ workspace }) => workspace))]);
  const prompt = useRef<HTMLTextAreaElement>(null);
  const needy = latest.filter(needsUser).length;
  const tools = latest.length > 0 && (
    <>
      <span class="muted">
        {counted(latest.length, 'task')}
        {needy > 0 && `, ${needy} ${needy === 1 ? 'needs' : 'need'} you`}
      </span>
      <span class="to-form">
        <Button onPress={() => prompt.current?.focus()}>New task</Button>
      </span>
    </>
  );
  return (
    <div class="board">
      <Panel title="Tasks" tools={tools}>
        <Problem failure={failure} />
        {!rows && !failure && <Empty>Looking for tasks…</Empty>}
        {rows && !failure && shown.length === 0 && <Welcome hasWorkspace={workspaces.value?.length !== 0} />}
        <ul class="tasks" {...area}>
          {shown.map((row) => (
            <Task
              key={row.sandbox}
              row={row}
              isGone={!latest.includes(row)}
              approvals={approvals.filter(({ sandbox }) => sandbox === row.sandbox)}
            />
          ))}
        </ul>
      </Panel>
      <Panel title="Start a task">
        <Problem failure={workspaces.failure} />
        {workspaces.value && <NewTaskForm workspaces={workspaces.value} tasks={latest} promptField={prompt} />}
      </Panel>
    </div>
  );
}

function Welcome({ hasWorkspace }: { hasWorkspace: boolean }) {
  return (
    <div class="welcome">
      <h3>No tasks yet</h3>
      <p class="muted">
        A task gives an agent a private copy of your project, in a sandbox of its own. Start several, and keep editing.
      </p>
      <ol>
        <li>
          {hasWorkspace ? 'Write a prompt under Start a task, or run this' : 'Run this'} in your project's directory:{' '}
          <kbd>lea --task login --detach claude "Fix the login redirect"</kbd>
        </li>
        <li>Follow it here. A task that needs you comes first.</li>
        <li>Review its changes, and apply what you like. Until then your files stay as they are.</li>
      </ol>
    </div>
  );
}

/** Follows the tasks, and again after a lost connection or a failure. */
function useTasks() {
  const [state, setState] = useState<{ rows?: TaskRow[]; failure?: Failure | undefined }>({});
  const [round, setRound] = useState(0);
  useEffect(() => {
    const again = () => setRound((old) => old + 1);
    let timer: ReturnType<typeof setTimeout> | undefined;
    const onEnd = ({ failure }: { failure?: Failure | undefined }) => {
      // The page itself says when it has no connection.
      if (failure !== CUT_SHORT && link.connection === 'live') setState((old) => ({ ...old, failure }));
      timer = setTimeout(again, RETRY_MS);
    };
    const { leave } = stream('tasks', {}, { onItem: (rows: TaskRow[]) => setState({ rows }), onEnd });
    const forget = link.on('welcome', again);
    return () => {
      clearTimeout(timer);
      forget();
      leave();
    };
  }, [round]);
  return state;
}
