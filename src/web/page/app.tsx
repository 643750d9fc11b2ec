import { useEffect } from 'preact/hooks';
import { formatStop, listStops } from '../../policy/stops.ts';
import type { Failure } from '../api.ts';
import { useAddress } from './address.ts';
import { type Feed, type Overview, useFeed } from './feed.ts';
import { useIsScrolled } from './hooks.ts';
import { Notices } from './parts/notices.tsx';
import { Panel } from './parts/panel.tsx';
import { Empty, Problem } from './parts/text.tsx';
import { Approvals } from './views/approvals.tsx';
import { Audit } from './views/audit.tsx';
import { Changes } from './views/changes.tsx';
import { Doctor } from './views/doctor.tsx';
import { HeldStops } from './views/held-stops.tsx';
import { Risks } from './views/risks.tsx';
import { Sandboxes } from './views/sandboxes.tsx';
import { StopButton } from './views/stop.tsx';
import { Tasks } from './views/tasks.tsx';
import { Terminal } from './views/terminal.tsx';
import { Tokens } from './views/tokens.tsx';
import { Traffic } from './views/traffic.tsx';

const VIEWS = {
  tasks: 'Tasks',
  overview: 'Overview',
  changes: 'Changes',
  terminal: 'Terminal',
  audit: 'Audit log',
  doctor: 'Doctor',
};
const CONNECTIONS = {
  connecting: 'Connecting',
  live: 'Live',
  quiet: 'Not answering',
  lost: 'Disconnected',
  locked: 'Locked',
};
const OUT_OF_DATE: Partial<Record<Feed['connection'], Failure>> = {
  quiet: {
    cause: 'lea web has gone quiet, so this page is out of date, and its buttons wait.',
    fix: 'To stop every sandbox, run lea estop in a terminal.',
  },
  lost: {
    cause: 'The connection is lost, so this page is out of date. Trying again.',
    fix: 'If lea web has ended, run it again. To stop every sandbox, run lea estop in a terminal.',
  },
};

export function App() {
  const feed = useFeed();
  const { connection, overview } = feed;
  const { view: named } = useAddress();
  const view = Object.hasOwn(VIEWS, named) ? named : 'tasks';
  const needs = needsOf(feed);
  useEffect(() => {
    document.title = needs ? `${needs} · lea` : 'lea';
  }, [needs]);
  return (
    <Notices>
      <header class="bar">
        <h1>lea</h1>
        <span class={`connection ${connection}`}>{CONNECTIONS[connection]}</span>
        <nav aria-label="Views">
          {Object.entries(VIEWS).map(([name, label]) => (
            <a key={name} href={`#${name}`} aria-current={name === view ? 'page' : undefined}>
              {label}
            </a>
          ))}
        </nav>
        {connection !== 'locked' && <StopButton trouble={OUT_OF_DATE[connection]} />}
        <Reminder needs={needs} />
      </header>
      <main>
        <Problem failure={OUT_OF_DATE[connection] ?? feed.trouble} />
        {connection === 'locked' && <Locked />}
        {connection !== 'locked' && overview && (
          <>
            <HeldStops stops={overview.stops} />
            <Approvals approvals={overview.approvals} />
            <View view={view} feed={feed} overview={overview} />
          </>
        )}
      </main>
    </Notices>
  );
}

interface ViewProps {
  view: string;
  feed: Feed;
  overview: Overview;
}

function View({ view, feed, overview }: ViewProps) {
  const { sandboxes, risks, unchecked } = overview;
  const ids = sandboxes.map(({ id }) => id);
  if (view === 'tasks') return <Tasks overview={overview} />;
  if (view === 'changes') return <Changes sandboxes={sandboxes} />;
  if (view === 'audit') return <Audit sandboxes={ids} />;
  if (view === 'terminal') return <Terminal />;
  if (view === 'doctor') return <Doctor sandboxes={sandboxes} />;
  return (
    <div class="columns">
      <div>
        <Traffic traffic={feed.traffic} sandboxes={sandboxes} />
        <Risks runs={risks} unchecked={unchecked} sandboxes={ids} />
      </div>
      <div>
        <Sandboxes sandboxes={sandboxes} />
        <Tokens sandboxes={ids} />
      </div>
    </div>
  );
}

function Locked() {
  return (
    <Panel title="This browser needs the link">
      <Empty>
        Open the link that <kbd>lea web</kbd> printed. Each link works once. For another, run <kbd>lea web --link</kbd>.
      </Empty>
    </Panel>
  );
}

/** Approvals and stops are at the top of the page, which may be out of sight. */
function Reminder({ needs }: { needs: string }) {
  if (!useIsScrolled(80) || !needs) return null;
  return (
    <button type="button" class="reminder" onClick={() => scrollTo(0, 0)}>
      {needs}
    </button>
  );
}

/** What needs the user, in a few words. */
function needsOf({ connection, overview }: Feed): string {
  if (connection !== 'live') return CONNECTIONS[connection];
  if (!overview) return '';
  const waiting = overview.approvals.length;
  const stops = listStops(overview.stops).map(formatStop);
  const parts = [waiting > 0 && `(${waiting}) Waiting for you`, stops.length > 0 && `Stopped: ${stops.join(', ')}`];
  return parts.filter(Boolean).join(' · ');
}
