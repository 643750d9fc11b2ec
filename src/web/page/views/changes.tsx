import { useEffect, useRef, useState } from 'preact/hooks';
import type { Intent, Listing, Subject } from '../../review/types.ts';
import { hrefOf, useAddress } from '../address.ts';
import type { Overview } from '../feed.ts';
import { counted, moment } from '../format.ts';
import { useQuery } from '../hooks.ts';
import { Button, type Option, Select, type SelectProps } from '../parts/controls.tsx';
import { Panel } from '../parts/panel.tsx';
import { Code, Empty, Problem } from '../parts/text.tsx';
import { Confirm } from '../review/confirm.tsx';
import { Files } from '../review/files.tsx';
import { Sections } from '../review/sections.tsx';

export function Changes({ sandboxes }: { sandboxes: Overview['sandboxes'] }) {
  const { choices, choose } = useAddress();
  const { sandbox, against, layout } = choices;
  // Those in which only tasks have run have no sandbox.
  const { value: workspaces, failure } = useQuery('workspaces', {}, sandboxes.length);
  const others = workspaces?.filter(({ id }) => !sandboxes.some((one) => one.id === id)) ?? [];
  const all = [...sandboxes, ...others.map((one) => ({ ...one, task: null }))];
  const first = all[0]?.id;
  useEffect(() => {
    if (!sandbox && first) choose({ sandbox: first }, { replace: true });
  }, [sandbox, first]);
  const options = all.map(({ id, workspace, task }): Option => [id, task ? `Task ${task} in ${workspace}` : workspace]);
  const open = (id: string) => location.assign(hrefOf('changes', { sandbox: id, layout }));
  return (
    <Panel
      title="Changes"
      tools={sandbox && <Picker label="Sandbox" value={sandbox} options={options} onChoose={open} />}
    >
      {sandbox && (
        <Review
          key={`${sandbox} ${against}`}
          sandbox={sandbox}
          isTask={sandboxes.some(({ id, task }) => id === sandbox && task)}
        />
      )}
      {!sandbox && <Problem failure={failure} />}
      {!sandbox && !first && workspaces && (
        <Empty>
          No sandboxes yet. Start one in a project with <kbd>lea</kbd>
        </Empty>
      )}
    </Panel>
  );
}

function Review({ sandbox, isTask }: { sandbox: string; isTask: boolean }) {
  const { choices, choose } = useAddress();
  const { run, against, layout } = choices;
  const { listing, failure, isBusy, reload } = useListing({ sandbox, run, against });
  const [intent, setIntent] = useState<Intent>();
  const shown = listing?.run?.id;
  useEffect(() => {
    if (!run && shown && !isBusy) choose({ run: shown }, { replace: true });
  }, [run, shown, isBusy]);
  const others = listing?.tasks.filter((task) => task.sandbox !== sandbox) ?? [];
  function afterwards({ action }: Intent): void {
    // The user may have gone elsewhere while it was pending.
    if (
      !location.hash.startsWith('#changes') ||
      new URLSearchParams(location.hash.split('?')[1]).get('sandbox') !== sandbox
    )
      return;
    if (action === 'drop') return location.assign(hrefOf('tasks'));
    choose({ file: undefined }, { replace: true });
    reload();
  }
  return (
    <>
      <div class="toolbar">
        <p class="what" aria-live="polite">
          {isBusy ? 'Comparing…' : listing && <Summary listing={listing} />}
        </p>
        {listing?.run && (
          <Picker
            label="Run"
            value={listing.run.id}
            options={listing.runs.map(({ id, program, taken, changed }) => [
              id,
              `${moment(taken)} ${program}${changed === undefined ? '' : `, ${counted(changed, 'change')}`}`,
            ])}
            onChoose={(id) => choose({ run: id, file: undefined })}
          />
        )}
        {listing?.task && others.length > 0 && (
          <Picker
            label="Against"
            value={against ?? ''}
            options={[['', 'Its base'], ...others.map(({ sandbox, name }): Option => [sandbox, `Task ${name}`])]}
            onChoose={(id) => choose({ against: id, file: undefined })}
          />
        )}
        {listing?.task && <a href={hrefOf('changes', { sandbox: listing.home, layout })}>The workspace's changes</a>}
        {failure && (run || against) && <a href={hrefOf('changes', { sandbox, layout })}>The latest changes</a>}
        <Button isOff={isBusy} onPress={reload}>
          Compare again
        </Button>
        {(isTask || listing?.task) && !against && (
          <Button onPress={() => setIntent({ action: 'drop', sandbox })}>Drop task…</Button>
        )}
      </div>
      <Problem failure={failure} />
      {listing && listing.sections.length > 0 && (
        <div class="sections">
          <Sections sections={listing.sections} />
        </div>
      )}
      {listing && listing.files.length > 0 && (
        <Files
          key={listing.id}
          listing={listing}
          onIntent={(action, files) => setIntent({ action, sandbox, listing: listing.id, files })}
        />
      )}
      {intent && <Confirm intent={intent} onDone={() => afterwards(intent)} onClose={() => setIntent(undefined)} />}
    </>
  );
}

/** Pinning the run that is shown asks for nothing anew, and while another is on its way none is shown. */
function useListing({ sandbox, run, against }: Subject) {
  const last = useRef<{ asked: string | undefined; shown?: string | undefined }>({ asked: run });
  if (run === undefined || run !== last.current.shown) last.current.asked = run;
  const { value, failure, isBusy, reload } = useQuery('review', { sandbox, run: last.current.asked, against });
  const listing = isBusy ? undefined : value;
  last.current.shown = listing?.run?.id;
  return { listing, failure: isBusy ? undefined : failure, isBusy, reload };
}

function Summary({ listing: { files, task, against, run, until } }: { listing: Listing }) {
  const held = files.filter(({ heldIn }) => heldIn).length;
  const changes = <strong>{counted(files.length - held, 'change')}</strong>;
  const rest = held > 0 && ` ${counted(held, 'held file')} in the workspace.`;
  if (task) {
    return (
      <>
        {changes} {against ? `from the task ${against} to ${task}.` : `in ${task} to apply.`}
        {rest}
      </>
    );
  }
  if (!run) {
    return (
      <>
        There is no snapshot to compare with. An agent's run takes one, and so does <kbd>lea run --snapshot CMD</kbd>
        {rest}
      </>
    );
  }
  return (
    <>
      {changes} since <Code text={run.program} /> began at {moment(run.taken)}
      {until && (
        <>
          , until <Code text={until.program} /> at {moment(until.taken)}
        </>
      )}
      .{rest}
    </>
  );
}

/** A value that is not among the options gets one of its own, so that no other passes for it. */
function Picker({ value, options, ...rest }: SelectProps) {
  const all: Option[] = options.some(([one]) => one === value) ? options : [[value, value], ...options];
  return <Select {...rest} value={value} options={all} />;
}
