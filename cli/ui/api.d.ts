// The parts of the RPC API that the page reads. proto/src/rpc defines them, and cli/ui the other routes.

/** What the address bar says: `#/VIEW/ID?project=PATH&q=WORDS&state=STATE&days=N&offset=N&step=ID`. */
interface Route {
  view: string;
  id: string;
  query: URLSearchParams;
}

declare namespace Api {
  interface Results {
    "activity.get": { session: Session | null; executions: Execution[] };
    "compliance.get": Compliance;
    "decision.list": { decisions: Decision[]; total: number };
    "execution.get": ExecutionDetail;
    "handoff.list": { handoffs: Handoff[]; total: number };
    "inbox.list": { runs: RunSummary[]; total: number; elsewhere: number; queue_is_worked: boolean };
    "project.list": { projects: string[] };
    "run.get": Run;
    "run.search": RunSummaries;
    "run.summary": RunSummary;
    "session.get": SessionDetail;
    "session.list": { sessions: Session[]; total: number };
    "usage.get": { cost_usd: number; tokens: number; cost_unknown: number; tokens_unknown: number };
  }

  type Routes = { [Method in keyof Results as `rpc/${Method}`]: Results[Method] } & {
    [Verb in "approve" | "reject" | "resume" | "cancel" as `act/${Verb}`]: { message: string };
  } & {
    "run/diff": Diff;
    "run/input": { text: string | null; is_template: boolean; is_cut: boolean };
    "run/log": LogPiece;
  };

  interface LogPiece {
    text: string;
    start: number;
    end: number;
    size: number;
  }

  interface Diff {
    unavailable: string | null;
    base: string | null;
    files: { path: string; added: number | null; removed: number | null }[];
    untracked: string[];
    patch: string;
    is_cut: boolean;
  }

  interface Failures {
    count: number;
    execution_id: string;
    agent: string;
    status: string;
    summary: string;
  }

  interface Session {
    session_id: string;
    project: string;
    git_branch: string | null;
    started_at: string;
    last_event_at: string;
    has_ended: boolean;
    first_query: string | null;
    run_id: string | null;
    worker: { run_id: string; step: string } | null;
    failures: Failures | null;
    injected_bytes: number;
  }

  interface SessionDetail extends Session {
    executions: Execution[];
    orchestration_compliance: Counters;
    direct_writes: { time: string; tool: string; path: string; blocked: boolean; warned: boolean | null }[];
    loop: Loop | null;
  }

  interface Loop {
    task: string;
    status: string;
    reason: string | null;
    round: number;
    max_rounds: number;
    tokens: number;
  }

  interface Execution {
    id: string;
    session_id: string;
    agent: string;
    subagent_type: string;
    name: string | null;
    parent: string | null;
    task: string;
    model: string | null;
    status: string;
    summary: string;
    started_at: string;
    ended_at: string | null;
    periods: { started_at: string; ended_at: string | null }[];
    duration_ms: number | null;
    tokens: number | null;
    files_changed: string[];
    run_id: string | null;
    step: string | null;
  }

  interface ExecutionDetail extends Execution {
    brief: string;
    brief_parts: { text: string; added: boolean }[];
    start_context: string | null;
    report: string | null;
    error: string | null;
    messages: { time: string; text: string }[];
    received: Handoff[];
    sent: Handoff[];
  }

  interface Handoff {
    id: string;
    time: string;
    from: string;
    to: string;
    status: string;
    origin: string;
    suggestion: string;
    declaration: { reason: string } | null;
    from_execution: string;
    from_status: string | null;
    recipient: { execution_id: string; status: string } | null;
  }

  interface RunFacts {
    run_id: string;
    pipeline: string;
    stub: boolean;
    task: string;
    project: string;
    status: string;
    reason: string | null;
    need: string | null;
    next: string[];
    started_at: string;
    updated_at: string;
    tokens: number;
    tokens_unknown: boolean;
    cost_usd: number;
    cost_unknown: boolean;
  }

  interface RunSummary extends RunFacts {
    state: string;
    question: string | null;
    limit: { retry_at: string } | null;
    waits_until: string | null;
    steps_done: number;
    steps_total: number;
    branch: string | null;
    pull_request: string | null;
  }

  interface RunTotals {
    runs: number;
    by_state: Record<string, number>;
    cost_usd: number;
    cost_unknown: boolean;
  }

  interface RunSummaries {
    runs: RunSummary[];
    totals: RunTotals;
  }

  interface Run extends RunFacts {
    definition: Pipeline;
    nested?: Record<string, Pipeline>;
    driver: { session?: string; worker?: number } | null;
    budget: { tokens?: number | null; usd?: number | null };
    estimated_tokens: number;
    active_seconds?: number;
    steps: Step[];
  }

  interface Pipeline {
    steps: StepDefinition[];
  }

  interface StepDefinition {
    id: string;
    pipeline?: string;
    uses?: string;
    when?: unknown;
    for_each?: unknown;
    on_failure?: { redo: string; max: number };
  }

  interface Step {
    id: string;
    parent: string | null;
    item: unknown;
    round: number;
    feedback: { step: string; attempt: number }[];
    allow_failure: boolean;
    kind: string;
    agent: string | null;
    needs: string[];
    status: string;
    stale: boolean;
    question: string | null;
    question_id: string | null;
    output_text: string | null;
    tokens: number;
    tokens_unknown: boolean;
    estimated_tokens: number | null;
    attempts: Attempt[];
  }

  interface Attempt {
    number: number;
    round: number;
    execution_id: string | null;
    started_at: string;
    ended_at: string | null;
    status: string;
    report?: string | null;
    output?: unknown;
    error?: string | null;
    artifacts?: string[];
    refusals?: string[];
    tokens: number;
    tokens_unknown: boolean;
    cost_usd: number;
    cost_unknown: boolean;
    host?: string | null;
  }

  interface Counters {
    total_task_calls: number;
    compliant_calls: number;
    repaired_calls: number;
    named_agent_calls: number;
    generalist_repairs: number;
    compliance_rate: number;
    unaided_rate: number;
  }

  interface Compliance extends Counters {
    target: number;
    injected_bytes: number;
    history: { time: string; compliant: boolean; repaired: boolean; agent: string }[];
    by_day: (Counters & { name: string })[];
    by_agent: (Counters & { name: string })[];
    unmatched_groups: { task: string; count: number; last_time: string }[];
    unmatched_tasks: number;
  }

  interface Decision {
    id: string;
    is_pruned: boolean;
    excerpt: string | null;
    time: string;
    execution_id: string;
    agent: string;
    category: string;
    status: string;
    summary: string;
    task: string;
    downstream_agents: string[];
    quality_score: number;
    quality_parts: { observed: string; points: number }[];
  }
}
