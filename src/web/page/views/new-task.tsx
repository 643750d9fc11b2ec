import type { RefObject } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { suggestName } from '../../../policy/task-words.ts';
import type { Failure, LaunchNote, NewTask, TaskRow, WorkspaceChoice } from '../../api.ts';
import { useAddress } from '../address.ts';
import { type Answer, type Result, stream } from '../client.ts';
import { Select } from '../parts/controls.tsx';
import { useAction } from '../parts/notices.tsx';
import { Empty, Problem, Prose } from '../parts/text.tsx';

const PLACES = { here: 'This machine', cluster: 'The cluster' };

interface FormProps {
  workspaces: WorkspaceChoice[];
  tasks: TaskRow[];
  promptField: RefObject<HTMLTextAreaElement | null>;
}

export function NewTaskForm({ workspaces, tasks, promptField }: FormProps) {
  const { choices, choose } = useAddress();
  const [prompt, setPrompt] = useState('');
  const [model, setModel] = useState('');
  const [typedName, setName] = useState<string>();
  const [notes, setNotes] = useState<LaunchNote[]>([]);
  const [failure, setFailure] = useState<Failure>();
  const { act, isBusy } = useAction();
  const chosen = workspaces.find(({ id }) => id === choices.workspace) ?? workspaces[0];
  useEffect(() => {
    if (chosen && chosen.id !== choices.workspace) choose({ workspace: chosen.id }, { replace: true });
  }, [chosen?.id, choices.workspace]);
  if (!chosen) {
    return (
      <Empty>
        lea knows no workspace yet. Run <kbd>lea</kbd> once in a project, and you can start its tasks here.
      </Empty>
    );
  }

  const { id: workspace, agents, places, problem } = chosen;
  const agent = (agents.find(({ name }) => name === choices.agent) ?? agents[0])?.name ?? '';
  const place = places.find((each) => each === choices.place) ?? places[0] ?? 'here';
  const taken = tasks.flatMap((task) => (task.workspace === chosen.workspace ? task.name : []));
  const name = typedName ?? (prompt.trim() && suggestName(prompt, taken));
  async function submit(event: Event): Promise<void> {
    event.preventDefault();
    if (isBusy || problem) return;
    setNotes([]);
    setFailure(undefined);
    // Or the suggestion would move on as soon as the task is listed.
    setName(name);
    const start = () =>
      launch({ workspace, agent, model, name, prompt, place }, (note) => setNotes((old) => [...old, note]));
    const result = await act(`Starting ${name}`, start, `Started ${name}.`);
    setFailure(result.failure);
    setName(result.failure ? typedName : undefined);
    if (result.value) setPrompt('');
  }
  return (
    <form class="new-task" onSubmit={submit}>
      <label>
        Prompt
        <textarea
          ref={promptField}
          required
          rows={5}
          readOnly={isBusy}
          placeholder="What should the agent do?"
          value={prompt}
          onInput={({ currentTarget }) => setPrompt(currentTarget.value)}
        />
      </label>
      <Select
        isRow
        label="Workspace"
        value={workspace}
        options={workspaces.map((each) => [each.id, labelOf(each, workspaces)])}
        onChoose={(id) => choose({ workspace: id }, { replace: true })}
      />
      <Select
        isRow
        label="Agent"
        value={agent}
        options={agents.map((each) => [each.name, each.title])}
        onChoose={(id) => choose({ agent: id }, { replace: true })}
      />
      <label>
        Model
        <input
          spellcheck={false}
          placeholder="The agent's own choice"
          value={model}
          onInput={({ currentTarget }) => setModel(currentTarget.value)}
        />
      </label>
      {places.length > 1 && (
        <Select
          isRow
          label="Runs on"
          value={place}
          options={places.map((each) => [each, PLACES[each]])}
          onChoose={(id) => choose({ place: id }, { replace: true })}
        />
      )}
      <label>
        Task name
        <input
          required
          spellcheck={false}
          readOnly={isBusy}
          value={name}
          onInput={({ currentTarget }) => setName(currentTarget.value)}
        />
      </label>
      <button type="submit" class="primary" aria-disabled={isBusy || Boolean(problem)}>
        {isBusy ? 'Starting…' : 'Start task'}
      </button>
      <Problem failure={problem ?? failure} />
      <div role="log" aria-label="Notes of the launch">
        {notes.map(({ text, isWarning }, at) => (
          <small key={at}>
            <Prose hasLines text={isWarning ? `Warning: ${text}` : text} />
          </small>
        ))}
      </div>
    </form>
  );
}

function launch(task: NewTask, onItem: (note: LaunchNote) => void): Promise<Result<Answer<'startTask'>>> {
  return new Promise((onEnd) => stream('startTask', task, { onItem, onEnd }));
}

/** Its folder's name, unless another has that too. */
function labelOf({ workspace }: WorkspaceChoice, all: WorkspaceChoice[]): string {
  const folder = workspace.slice(workspace.lastIndexOf('/'));
  return all.filter((each) => each.workspace.endsWith(folder)).length > 1 ? workspace : folder.slice(1);
}
