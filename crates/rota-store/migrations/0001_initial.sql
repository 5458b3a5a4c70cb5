-- One schema for SQLite and PostgreSQL. Instants are microseconds since 1970, money is billionths
-- of a dollar, days are YYYY-MM-DD, and flags are 0 or 1.

-- A plan's state. The columns from `name_key` to `twin_key` repeat its definition, for look-ups.
CREATE TABLE plans (
  plan_id TEXT NOT NULL PRIMARY KEY,
  revision BIGINT NOT NULL,
  name_key TEXT NOT NULL,
  project TEXT NOT NULL,
  enabled BIGINT NOT NULL,
  target_kind TEXT NOT NULL,
  thread_id TEXT,
  root_id TEXT,
  leader_id TEXT,
  twin_key BIGINT NOT NULL,
  state TEXT NOT NULL,
  suspended TEXT,
  next_slot BIGINT,
  -- `next_slot` while the plan is active, else the largest number: NULL sorts differently in each.
  due_at BIGINT NOT NULL,
  armed_at BIGINT NOT NULL,
  stranded BIGINT NOT NULL,
  run_count BIGINT NOT NULL,
  failures BIGINT NOT NULL,
  last_success_at BIGINT,
  source_thread_id TEXT,
  -- In a cluster, the node on which its project was named by a path.
  node TEXT,
  created_at BIGINT NOT NULL,
  updated_at BIGINT NOT NULL
);
CREATE INDEX plans_due ON plans (due_at, plan_id);
CREATE INDEX plans_name ON plans (name_key);
CREATE INDEX plans_twin ON plans (twin_key);
CREATE INDEX plans_armed ON plans (armed_at);
CREATE INDEX plans_stranded ON plans (due_at) WHERE stranded = 1;
CREATE INDEX plans_thread ON plans (thread_id) WHERE thread_id IS NOT NULL;
CREATE INDEX plans_root ON plans (root_id) WHERE root_id IS NOT NULL;
CREATE INDEX plans_leader ON plans (leader_id) WHERE leader_id IS NOT NULL;

-- Every definition that a plan has had. These outlive the plan, since its runs refer to them.
CREATE TABLE plan_revisions (
  plan_id TEXT NOT NULL,
  revision BIGINT NOT NULL,
  at BIGINT NOT NULL,
  author TEXT NOT NULL,
  spec TEXT NOT NULL,
  PRIMARY KEY (plan_id, revision)
);

-- The file that owns a plan, in the home of `node`. One that has never been good has no plan yet.
CREATE TABLE declarations (
  plan_id TEXT NOT NULL PRIMARY KEY,
  node TEXT NOT NULL,
  declaration TEXT NOT NULL
);

CREATE TABLE plan_memory (
  plan_id TEXT NOT NULL PRIMARY KEY,
  memory TEXT NOT NULL
);

CREATE TABLE runs (
  seq BIGINT NOT NULL PRIMARY KEY,
  run_id TEXT NOT NULL UNIQUE,
  plan_id TEXT NOT NULL,
  plan_name TEXT NOT NULL,
  project TEXT NOT NULL,
  triggered_by TEXT NOT NULL,
  -- What may start a run only once, such as a slot. NULL for a run started by hand.
  trigger_key TEXT,
  rehearsal BIGINT NOT NULL,
  due_at BIGINT NOT NULL,
  missed_count BIGINT NOT NULL,
  steers BIGINT NOT NULL,
  ready_at BIGINT NOT NULL,
  plan_revision BIGINT NOT NULL,
  thread_id TEXT,
  started_at BIGINT,
  finished_at BIGINT,
  status TEXT NOT NULL,
  reason TEXT,
  disposition TEXT,
  provider TEXT,
  model TEXT,
  effort TEXT,
  service_tier TEXT,
  input_tokens BIGINT NOT NULL,
  cached_tokens BIGINT NOT NULL,
  output_tokens BIGINT NOT NULL,
  cost BIGINT,
  -- When dispatch next looks at it. NULL while it has a driver, waits behind another run, or has ended.
  wake_at BIGINT,
  epoch BIGINT NOT NULL,
  -- In a cluster, the node that drives it, last drove it, or is the only one that may.
  node TEXT,
  -- What it has on that node: `files`, a `process`, or NULL if any other could carry on.
  tie TEXT,
  turn BIGINT,
  cancel TEXT,
  executed BIGINT NOT NULL,
  events BIGINT NOT NULL,
  hold TEXT,
  wait TEXT,
  input TEXT,
  open_command TEXT,
  error TEXT,
  output TEXT
);
CREATE UNIQUE INDEX runs_once ON runs (plan_id, trigger_key)
  WHERE trigger_key IS NOT NULL AND status <> 'skipped';
CREATE INDEX runs_of_plan ON runs (plan_id, seq);
CREATE INDEX runs_wake ON runs (wake_at, seq) WHERE wake_at IS NOT NULL;
CREATE INDEX runs_open ON runs (plan_id, seq) WHERE finished_at IS NULL;
CREATE INDEX runs_open_in_thread ON runs (thread_id, seq)
  WHERE finished_at IS NULL AND thread_id IS NOT NULL;
CREATE INDEX runs_cancelling ON runs (seq) WHERE finished_at IS NULL AND cancel IS NOT NULL;
CREATE INDEX runs_waiting ON runs (seq) WHERE status = 'waiting' AND reason <> 'quota';
CREATE INDEX runs_failed ON runs (finished_at) WHERE status IN ('failed', 'uncertain');
CREATE INDEX runs_turn ON runs (thread_id, turn) WHERE turn IS NOT NULL;

-- Kept apart from a plan's definition, which is shown, exported and never forgotten.
CREATE TABLE hooks (
  plan_id TEXT NOT NULL PRIMARY KEY,
  secret TEXT NOT NULL
);

-- Each event that came for a plan, whether it was run or skipped.
CREATE TABLE arrivals (
  plan_id TEXT NOT NULL,
  event_key TEXT NOT NULL,
  run_id TEXT NOT NULL UNIQUE,
  at BIGINT NOT NULL,
  -- NULL once its run has ended.
  payload TEXT,
  PRIMARY KEY (plan_id, event_key)
);
CREATE INDEX arrivals_of_plan ON arrivals (plan_id, at);
CREATE INDEX arrivals_age ON arrivals (at);

-- The journal.
CREATE TABLE events (
  run_seq BIGINT NOT NULL,
  position BIGINT NOT NULL,
  at BIGINT NOT NULL,
  event TEXT NOT NULL,
  PRIMARY KEY (run_seq, position)
);

CREATE TABLE threads (
  thread_id TEXT NOT NULL PRIMARY KEY,
  plan_id TEXT NOT NULL,
  plan_revision BIGINT NOT NULL,
  model TEXT NOT NULL,
  -- Where a coding agent keeps what was said.
  conversation TEXT,
  -- In a cluster, the node on which a person began that conversation.
  node TEXT,
  archived BIGINT NOT NULL,
  active_run_id TEXT,
  turns BIGINT NOT NULL,
  first_turn BIGINT NOT NULL,
  updated_at BIGINT NOT NULL,
  search_key TEXT NOT NULL
);
CREATE INDEX threads_recent ON threads (updated_at, thread_id);

-- The inbox.
CREATE TABLE notices (
  seq BIGINT NOT NULL PRIMARY KEY,
  kind TEXT NOT NULL,
  at BIGINT NOT NULL,
  plan_id TEXT NOT NULL,
  plan_name TEXT NOT NULL,
  run_id TEXT,
  status TEXT,
  is_read BIGINT NOT NULL,
  text TEXT NOT NULL
);
CREATE INDEX notices_of_run ON notices (run_id);
CREATE INDEX notices_unread ON notices (seq) WHERE is_read = 0;

-- The outbox.
CREATE TABLE deliveries (
  seq BIGINT NOT NULL PRIMARY KEY,
  delivery_id TEXT NOT NULL,
  run_seq BIGINT,
  channel TEXT NOT NULL,
  kind TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  status TEXT NOT NULL,
  attempts BIGINT NOT NULL,
  -- How many messages have gone, of a notice that takes several.
  part BIGINT NOT NULL DEFAULT 0,
  -- When it is due. An attempt is stored only with its outcome, so one that a crash cuts short
  -- leaves it due.
  next_at BIGINT,
  url TEXT,
  error TEXT,
  -- Emptied once it is sent.
  body TEXT NOT NULL
);
CREATE INDEX deliveries_due ON deliveries (channel, next_at, seq) WHERE next_at IS NOT NULL;
CREATE INDEX deliveries_of_run ON deliveries (run_seq);
CREATE INDEX deliveries_failed ON deliveries (seq) WHERE status = 'failed';

-- The daemons that share a PostgreSQL database. Its instants are by the server's clock.
CREATE TABLE nodes (
  name TEXT NOT NULL PRIMARY KEY,
  -- The order of joining.
  seq BIGINT NOT NULL,
  -- Tells one process from the next under the same name.
  life TEXT NOT NULL,
  state TEXT NOT NULL,
  version TEXT NOT NULL,
  capacity BIGINT NOT NULL,
  beat_at BIGINT NOT NULL,
  -- Since when its beats have had no gap.
  steady_since BIGINT NOT NULL
);

-- The failures that a plan's channels have been told of since it last succeeded.
CREATE TABLE alerts (
  plan_id TEXT NOT NULL,
  failure TEXT NOT NULL,
  runs BIGINT NOT NULL,
  PRIMARY KEY (plan_id, failure)
);

-- A place in a chat. `owner_id` is a thread's id, or that of a run which has no thread.
CREATE TABLE topics (
  owner_id TEXT NOT NULL,
  channel TEXT NOT NULL,
  chat_id TEXT NOT NULL,
  message TEXT NOT NULL,
  url TEXT,
  has_replies BIGINT NOT NULL,
  PRIMARY KEY (owner_id, channel, chat_id)
);

-- The message that shows a run's progress, until it shows the run's end.
CREATE TABLE cards (
  channel TEXT NOT NULL,
  run_id TEXT NOT NULL,
  chat_id TEXT NOT NULL,
  message TEXT,
  text TEXT NOT NULL,
  reaction TEXT,
  PRIMARY KEY (channel, run_id)
);

CREATE TABLE receipts (
  principal TEXT NOT NULL,
  request_id TEXT NOT NULL,
  at BIGINT NOT NULL,
  body_hash TEXT NOT NULL,
  reply TEXT NOT NULL,
  PRIMARY KEY (principal, request_id)
);
CREATE INDEX receipts_age ON receipts (at);

CREATE TABLE tokens (
  token_id TEXT NOT NULL PRIMARY KEY,
  name TEXT NOT NULL UNIQUE,
  scopes TEXT NOT NULL,
  max_permission TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  hash TEXT NOT NULL
);

-- Login codes and sessions of the web pages.
CREATE TABLE passes (
  pass_id TEXT NOT NULL PRIMARY KEY,
  kind TEXT NOT NULL,
  expires_at BIGINT NOT NULL,
  hash TEXT NOT NULL
);

-- What caps are checked against. `account` is a plan's id, with days in its zone, or `instance`.
CREATE TABLE accounts (
  account TEXT NOT NULL,
  day TEXT NOT NULL,
  spent BIGINT NOT NULL,
  reserved BIGINT NOT NULL,
  lifted BIGINT NOT NULL,
  PRIMARY KEY (account, day)
);

-- The budget warnings that have been given.
CREATE TABLE budget_alarms (
  cap TEXT NOT NULL,
  alarm TEXT NOT NULL,
  at BIGINT NOT NULL,
  PRIMARY KEY (cap, alarm)
);

-- What reports are made from, with days in the instance's zone.
CREATE TABLE spending (
  day TEXT NOT NULL,
  plan_id TEXT NOT NULL,
  model TEXT NOT NULL,
  calls BIGINT NOT NULL,
  unpriced_calls BIGINT NOT NULL,
  input_tokens BIGINT NOT NULL,
  output_tokens BIGINT NOT NULL,
  cost BIGINT NOT NULL,
  PRIMARY KEY (day, plan_id, model)
);
CREATE INDEX spending_of_plan ON spending (plan_id, day);

-- While one of these lasts, its node fires and starts nothing.
CREATE TABLE drains (
  -- NULL for every node.
  node TEXT,
  since BIGINT NOT NULL,
  -- NULL for the hold after a restore.
  until BIGINT
);

-- Who changed or approved what.
CREATE TABLE audit (
  seq BIGINT NOT NULL PRIMARY KEY,
  at BIGINT NOT NULL,
  actor TEXT NOT NULL,
  action TEXT NOT NULL,
  plan_id TEXT,
  run_id TEXT,
  detail TEXT NOT NULL
);
CREATE INDEX audit_of_plan ON audit (plan_id, seq);

-- How many plans are in each state, and how many notices are `unread`. No row means none.
CREATE TABLE tallies (
  name TEXT NOT NULL PRIMARY KEY,
  total BIGINT NOT NULL
);
