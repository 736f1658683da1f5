// What the server sends. `web/sections.rs` is the other side.

export type Source = "jira" | "linear" | "local";
export type Trigger = "pre-implementation" | "post-implementation" | "custom" | "on-demand";
export type IssueName = { source: Source; id: string };
export type Child = Node | string | number | false | null | undefined | Child[];

export interface Worktree {
  id: string;
  path: string;
  branch: string;
  status: "creating" | "failed" | "stopped" | "running";
  statusMessage?: string;
  ports: number[];
  githubPrUrl?: string;
  githubPrState?: string;
  hasUncommitted?: boolean;
  hasUnpushed?: boolean;
  commitsAheadOfBase?: number;
}

export interface IssueRow extends IssueName {
  title: string | null;
  status: string | null;
  worktreeId?: string | null;
  todos?: number;
  todosDone?: number;
  isBroken?: boolean;
}

export interface Task {
  title: string;
  status: string;
  url: string;
  html: string;
  comments: { author: string; created: string; html: string }[];
  attachments: { filename: string; localPath: string }[];
  linkedResources: { title: string; url: string }[];
}

export interface LocalTask {
  title: string;
  description: string;
  status: string;
  priority: string;
  labels: string[];
}

export interface Todo {
  id: string;
  text: string;
  checked: boolean;
}

export interface Notes {
  linkedWorktreeId: string | null;
  personal: { content: string } | null;
  aiContext: { content: string } | null;
  todos: Todo[];
  gitPolicy: Record<string, string>;
  hookSkills: Record<string, string>;
}

export interface Hook {
  enabled: boolean;
  trigger: Trigger;
  condition?: string;
}
export type Step = Hook & { id: string; name: string; command: string; timeoutSeconds?: number };
export type Skill = Hook & { skillName: string };
export type Hooks = { steps: Step[]; skills: Skill[] };

export interface HookResults {
  status: {
    status: string | null;
    startedAt?: string;
    steps: { stepId: string; stepName: string; status: string; output?: string; durationMs?: number }[];
    skills: { skillName: string; status: string; summary?: string }[];
  };
  previews: Record<string, { html?: string | null; error?: string }>;
}

export interface Config {
  projectDir: string;
  startCommand: string;
  installCommand: string;
  autoInstall: boolean;
  baseBranch: string;
  localIssuePrefix: string;
  ports: { discovered: number[]; offsetStep: number };
  envMapping: Record<string, string>;
  allowAgentCommits: boolean;
  allowAgentPushes: boolean;
  allowAgentPRs?: boolean;
  activity: { toastEvents: string[]; osNotificationEvents: string[] };
}

export interface Activity {
  id: string;
  timestamp: string;
  type: string;
  severity: string;
  title: string;
  detail?: string;
  worktreeId?: string;
}

/** A section that could not be read has only `error`. */
export type Section<T> = (T & { error?: undefined }) | { error: string } | undefined;

export interface Sections {
  project?: Section<{ name: string; trackers: Source[] }>;
  config?: Section<Config>;
  hooks?: Section<Hooks>;
  worktrees?: Section<{ worktrees: Worktree[] }>;
  issues?: Section<{ issues: IssueRow[] }>;
  "activity-history"?: Section<{ events: Activity[] }>;
  logs?: Section<{ lines: string[] }>;
  "hook-results"?: Section<HookResults>;
  policy?: Section<Record<string, { allowed: boolean; reason?: string }>>;
  task?: Section<{ task: Task | null; local: LocalTask | null }>;
  notes?: Section<{ issue: IssueName; notes: Notes | null }>;
}
