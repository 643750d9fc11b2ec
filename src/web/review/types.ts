// Types only, since the page shares them.

import type { Paths } from '../../config/paths.ts';
import type { FileChange, TaskStatus } from '../../protocol/task-status.ts';
import type { Summary } from '../../workspace/snapshots/history.ts';
import type { Failure, Methods } from '../api.ts';

export interface Subject {
  sandbox: string;
  run?: string | undefined;
  against?: string | undefined;
}

export interface ListedFile extends Omit<FileChange, 'patch' | 'renamedTo'> {
  afterRun?: boolean;
  /** Where it waits, if it is a held file. */
  heldIn?: string[];
}

/** Some lines under one heading. */
export interface Section {
  title: string;
  isWarning: boolean;
  lines: string[];
}

export interface Listing {
  /** Names these very versions of the files, whatever becomes of them. */
  id: string;
  workspace: string;
  /** The workspace's own sandbox. */
  home: string;
  task: string | undefined;
  /** The name of the task that it is compared with. */
  against: string | undefined;
  tasks: { name: string; sandbox: string }[];
  /** The newest first. A task has none. */
  runs: Summary[];
  run: Summary | undefined;
  /** What came next, if the run's changes are shown only up to there. */
  until: Summary | undefined;
  /** Risky ones first, and held ones last. A rename is one. */
  files: ListedFile[];
  sections: Section[];
}

export interface PatchRow {
  /** `@` heads a hunk, and `\` says that a line has no end. */
  sign: ' ' | '+' | '-' | '@' | '\\';
  text: string;
  /** Its line on each side. A row that continues a long line has neither. */
  old?: number | undefined;
  now?: number | undefined;
}

export interface PatchPage {
  /** What lines cannot show, such as a new mode or binary content. */
  notes: string[];
  rows: PatchRow[];
  pages: number;
  added: number;
  removed: number;
}

export interface Intent {
  action: 'apply' | 'accept' | 'undo' | 'drop';
  sandbox: string;
  /** A drop needs none, since a task may be unreadable. */
  listing?: string | undefined;
  /** Counted in that listing's `files`. Without it, all. */
  files?: number[] | undefined;
}

export interface Plan {
  /** Missing if it cannot be done, or there is nothing to do. */
  id: string | undefined;
  summary: string;
  sections: Section[];
  warnings: string[];
}

export interface CountRequest {
  workspace: string;
  name: string;
  mostPaths: number;
}

export interface Count extends Pick<TaskStatus, 'changes'> {
  /** The first that it has changed. The user's edit of one may make or end a conflict. */
  paths: string[];
  problem?: Failure;
}

export interface ReviewMethods extends Pick<Methods, 'review' | 'reviewPatch' | 'reviewPlan' | 'reviewConfirm'> {
  count(parameters: CountRequest): Count;
}

/** From lea web to the process that reviews, and back. */
export interface Request {
  id: number;
  build: string;
  paths: Paths;
  name: keyof ReviewMethods;
  parameters: unknown;
}

export interface Reply {
  id: number;
  value?: unknown;
  failure?: Failure;
}
