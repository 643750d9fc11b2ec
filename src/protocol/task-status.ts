// Part of the library's published declarations, so it imports nothing. Paths are from the workspace's root.

/** A row of `lea tasks --json`. */
export interface TaskStatus {
  name: string;
  workspace: string;
  sandbox: string;
  /** `new` has had no run. `waiting` is for the user. `done` and `failed` go by the exit code of its last run. */
  state: 'new' | 'queued' | 'working' | 'waiting' | 'done' | 'failed';
  /** The run that is going, or else its last. */
  run: string | null;
  exitCode: number | null;
  /** Given if the emergency stop ended its last run. */
  endedBy?: 'estop';
  created: string;
  /** What `--from` named. */
  from: string | null;
  tokens: number;
  /** What has not been applied. Null if the task cannot be read, and then `problem` says why. */
  changes: { files: number; added: number; removed: number; conflicts: string[] } | null;
  problem?: string;
}

export interface FileChange {
  path: string;
  status: 'added' | 'modified' | 'deleted';
  /** `other` is what a snapshot cannot hold, such as a pipe. */
  kind: 'file' | 'link' | 'directory' | 'other';
  /** Why the host may act on it. */
  risks: { what: string; why: string }[];
  /** On the added half of a rename, whose patch is against that file. */
  renamedFrom?: string;
  /** On the deleted half, whose patch is empty. */
  renamedTo?: string;
  patch?: string;
}

export interface PathAndReason {
  path: string;
  why: string;
}

/** What `lea diff --task NAME --json` prints. */
export interface TaskDiff {
  task: string;
  /** Risky ones first. */
  changes: FileChange[];
  /** What the task has that cannot come back, such as a file with a hidden name. */
  leftOut: PathAndReason[];
}

export interface ApplyResult {
  /** With `conflict` or `nothing`, no file has changed. */
  outcome: 'applied' | 'conflict' | 'nothing';
  changes: FileChange[];
  /** One that `isUnresolved` has been brought into the task by a sync. */
  conflicts: (PathAndReason & { isUnresolved?: true })[];
  /** Those of `changes` that wait for `lea accept`. */
  held: string[];
  /** What stays in the task, such as a link that leads out of the workspace. */
  leftOut: PathAndReason[];
  /** What the task has changed since its diff was last shown. */
  later: string[];
  /** Whether it has changed a file, and so left a snapshot for `lea undo`. */
  isUndoable: boolean;
}

export interface BranchResult {
  /** The workspace's own repository has the empty path. */
  repositories: {
    path: string;
    /** Those that the user lacked, the newest first, and at most 100. */
    commits: { id: string; subject: string }[];
    /** Held and hidden files that checking the branch out would change. */
    unaccepted: string[];
  }[];
  /** The task's changes that the commits lack. */
  uncommitted: string[];
}

export interface SyncResult {
  /** Of the task's files. */
  updated: string[];
  deleted: string[];
  /** Each has conflict marks, or else the checkout's version at the path `beside`. */
  conflicts: (PathAndReason & { beside?: string })[];
}
