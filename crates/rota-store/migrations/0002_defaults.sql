-- Schema 1 stored the default of `retries` as 3. The default is now null: wait for the outage to end.
UPDATE plan_revisions SET spec = REPLACE(spec, '"retries":3,', '"retries":null,')
  WHERE spec NOT LIKE '%"run_as":"script"%';

-- The event plans of schema 1, until their owner has been told of each that still skips events.
CREATE TABLE unchecked_event_plans (plan_id TEXT NOT NULL PRIMARY KEY);
INSERT INTO unchecked_event_plans
  SELECT plan_id FROM plans WHERE leader_id IS NOT NULL OR plan_id IN (SELECT plan_id FROM hooks);

-- When each notice that is not repeated was last sent. The key names its subject and who got it.
CREATE TABLE sent_notices (
  notice_key TEXT NOT NULL PRIMARY KEY,
  at BIGINT NOT NULL
);
INSERT INTO sent_notices SELECT alarm || ' ' || cap, at FROM budget_alarms;
DROP TABLE budget_alarms;

-- The providers and MCP servers that are down or limiting their rate. A healthy one has no row.
CREATE TABLE gates (
  service TEXT NOT NULL PRIMARY KEY,
  gate TEXT NOT NULL
);

-- The part of `cost` that was charged for calls whose provider gave no count.
ALTER TABLE runs ADD COLUMN presumed BIGINT NOT NULL DEFAULT 0;
ALTER TABLE spending ADD COLUMN presumed BIGINT NOT NULL DEFAULT 0;

-- Whether its plan ran an agent when it was queued. Some workers are kept for the other runs.
ALTER TABLE runs ADD COLUMN is_agent BIGINT NOT NULL DEFAULT 0;
CREATE INDEX runs_scripts ON runs (wake_at, seq) WHERE wake_at IS NOT NULL AND is_agent = 0;
CREATE INDEX runs_manual ON runs (wake_at, seq) WHERE wake_at IS NOT NULL AND triggered_by = 'manual';
CREATE INDEX runs_running ON runs (plan_id) WHERE status = 'running';
CREATE INDEX runs_held ON runs (reason, seq)
  WHERE status = 'waiting' AND reason IN ('outage', 'budget');
DROP INDEX runs_waiting;
CREATE INDEX runs_waiting ON runs (seq)
  WHERE status = 'waiting' AND reason <> 'quota' AND reason NOT IN ('outage', 'budget');

-- An alert is sent before its channel's routine messages.
ALTER TABLE deliveries ADD COLUMN is_alert BIGINT NOT NULL DEFAULT 0;
DROP INDEX deliveries_due;
CREATE INDEX deliveries_due ON deliveries (channel, is_alert, next_at, seq) WHERE next_at IS NOT NULL;

-- The bytes of a notice's text that a program printed, and that are not Markdown.
ALTER TABLE notices ADD COLUMN plain_start BIGINT;
ALTER TABLE notices ADD COLUMN plain_end BIGINT;

-- The token that made a token. Schema 1 has that only in the audit trail, whose entry for a new token
-- ends with that token's id.
ALTER TABLE tokens ADD COLUMN made_by TEXT;
UPDATE tokens SET made_by = (
  SELECT SUBSTR(MAX(actor), 7) FROM audit WHERE action = 'create_token' AND actor LIKE 'token:%'
    AND detail LIKE '%; token:' || tokens.token_id);
WITH RECURSIVE orphans (token_id) AS (
  SELECT token_id FROM tokens
    WHERE made_by IS NOT NULL AND made_by NOT IN (SELECT token_id FROM tokens)
  UNION SELECT tokens.token_id FROM tokens JOIN orphans ON tokens.made_by = orphans.token_id)
DELETE FROM tokens WHERE token_id IN (SELECT token_id FROM orphans);

-- The projects that a token is limited to, as JSON. NULL is all of them.
ALTER TABLE tokens ADD COLUMN projects TEXT;

-- These two outlast their tokens, as the plans that those made do.
CREATE TABLE token_names (token_id TEXT NOT NULL PRIMARY KEY, name TEXT NOT NULL);
INSERT INTO token_names SELECT token_id, name FROM tokens;
CREATE TABLE shared_projects (project TEXT NOT NULL PRIMARY KEY);

-- The token whose rights a login code or a session has. NULL is the owner's.
ALTER TABLE passes ADD COLUMN token_id TEXT;

-- Browsers have sent the whole secret of each of these sessions to every port of its host.
DELETE FROM passes;

-- Receipts get an integer key. Its order is that of time, so they need no index by age.
ALTER TABLE receipts RENAME TO old_receipts;
CREATE TABLE receipts (
  seq BIGINT NOT NULL,
  principal TEXT NOT NULL,
  request_id TEXT NOT NULL,
  at BIGINT NOT NULL,
  body_hash TEXT NOT NULL,
  reply TEXT NOT NULL,
  CONSTRAINT receipts_key PRIMARY KEY (seq)
);
INSERT INTO receipts SELECT ROW_NUMBER() OVER (ORDER BY at, principal, request_id),
  principal, request_id, at, body_hash, reply FROM old_receipts;
DROP TABLE old_receipts;
CREATE UNIQUE INDEX receipts_request ON receipts (principal, request_id);

-- A run's notices are found by its integer key. Run ids are random, so a burst of notices would
-- otherwise write a different page of the index for each.
ALTER TABLE notices ADD COLUMN run_seq BIGINT;
UPDATE notices SET run_seq = (SELECT seq FROM runs WHERE runs.run_id = notices.run_id)
  WHERE run_id IS NOT NULL;
DROP INDEX notices_of_run;
CREATE INDEX notices_of_run ON notices (run_seq);

-- Whether one of its runs has said that no other is needed.
ALTER TABLE plans ADD COLUMN ended_by_run BIGINT NOT NULL DEFAULT 0;

-- The last slot that somebody skipped ahead of its time.
ALTER TABLE plans ADD COLUMN skipped_through BIGINT;

-- What a run has to show besides its output, such as the names of its files, as JSON.
ALTER TABLE runs ADD COLUMN results TEXT;

-- The content of those files, in base64 and in parts that are small enough to copy in pages.
CREATE TABLE run_files (
  run_id TEXT NOT NULL,
  name TEXT NOT NULL,
  part BIGINT NOT NULL,
  content TEXT NOT NULL,
  PRIMARY KEY (run_id, name, part)
);

-- The plans that files start. `since` is set until the folder has been read for a new pattern.
CREATE TABLE watches (
  plan_id TEXT NOT NULL PRIMARY KEY,
  since BIGINT,
  folder TEXT,
  pattern TEXT
);

-- The version of each of their files that needs no further run.
CREATE TABLE seen_files (
  plan_id TEXT NOT NULL,
  path TEXT NOT NULL,
  size BIGINT NOT NULL,
  modified_at BIGINT NOT NULL,
  changed_at BIGINT NOT NULL,
  gone_at BIGINT,
  run_id TEXT,
  generation BIGINT NOT NULL,
  PRIMARY KEY (plan_id, path)
);

-- Where each channel that receives goes on after a restart, and why its connection is down, if it is.
-- A cursor holds only for its account.
CREATE TABLE chat_connections (
  channel TEXT NOT NULL PRIMARY KEY,
  account TEXT,
  position TEXT,
  error TEXT
);

-- The events that have been taken from chats, each under the service's id and the time it was sent.
CREATE TABLE chat_events (
  channel TEXT NOT NULL,
  event_id TEXT NOT NULL,
  at BIGINT NOT NULL,
  PRIMARY KEY (channel, event_id)
);
CREATE INDEX chat_events_at ON chat_events (at);

-- The messages with buttons. `is_open` holds until the message shows its outcome.
CREATE TABLE chat_questions (
  code TEXT NOT NULL PRIMARY KEY,
  channel TEXT NOT NULL,
  chat TEXT NOT NULL,
  subject TEXT NOT NULL,
  text TEXT NOT NULL,
  message TEXT,
  asked_at BIGINT NOT NULL,
  outcome TEXT,
  decided_at BIGINT,
  is_open BIGINT NOT NULL
);
CREATE INDEX chat_questions_open ON chat_questions (channel, asked_at) WHERE is_open = 1;
CREATE INDEX chat_questions_decided ON chat_questions (decided_at);

-- What each message in such a chat is about, so that a reply finds its run or its question.
-- `is_request` marks a person's message, which the run answers.
CREATE TABLE chat_messages (
  channel TEXT NOT NULL,
  chat TEXT NOT NULL,
  message TEXT NOT NULL,
  run_id TEXT,
  question TEXT,
  is_request BIGINT NOT NULL,
  PRIMARY KEY (channel, chat, message)
);
CREATE INDEX chat_messages_run ON chat_messages (run_id);
CREATE INDEX topics_message ON topics (channel, message);

-- The plans that mail starts. Until a plan has a position in its mailbox, mail counts from `since` on.
CREATE TABLE mail_watches (
  plan_id TEXT NOT NULL PRIMARY KEY,
  channel TEXT NOT NULL,
  since BIGINT NOT NULL,
  position TEXT
);

-- What is due for a plan apart from its slots.
CREATE TABLE timers (
  plan_id TEXT NOT NULL,
  timer TEXT NOT NULL,
  at BIGINT NOT NULL,
  PRIMARY KEY (plan_id, timer)
);
CREATE INDEX timers_due ON timers (at);

-- The run that has taken up another's slot or event.
CREATE TABLE retries (
  retried_id TEXT NOT NULL PRIMARY KEY,
  retry_id TEXT NOT NULL
);

-- The names of deleted plans, by which their revisions are found. Schema 1 has them in the audit trail.
CREATE TABLE deleted_plans (
  plan_id TEXT NOT NULL PRIMARY KEY,
  name_key TEXT NOT NULL,
  at BIGINT NOT NULL
);
CREATE INDEX deleted_plans_name ON deleted_plans (name_key);
INSERT INTO deleted_plans SELECT plan_id, LOWER(MAX(detail)), MAX(at) FROM audit
  WHERE action = 'delete_plan' AND plan_id NOT IN (SELECT plan_id FROM plans) GROUP BY plan_id;

-- For lists of runs by time and by status. For a list of more than two values, SQLite would build a
-- temporary table at every write.
CREATE INDEX runs_finished ON runs (finished_at);
CREATE INDEX runs_unsuccessful ON runs (status, seq)
  WHERE status IN ('failed', 'uncertain') OR status IN ('cancelled', 'skipped');

-- A digest of each section of the node's configuration.
ALTER TABLE nodes ADD COLUMN config TEXT NOT NULL DEFAULT '';

-- The node whose disk has the files that a plan's runs have seen.
CREATE TABLE workspaces (
  plan_id TEXT NOT NULL PRIMARY KEY,
  node TEXT NOT NULL,
  -- Whether some of them are in the default workspace.
  is_shared BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX workspaces_shared ON workspaces (node) WHERE is_shared = 1;

-- For what needs the owner's attention.
CREATE INDEX runs_unfunded ON runs (finished_at) WHERE status = 'skipped' AND reason IN ('budget', 'quota');
CREATE INDEX plans_failing ON plans (plan_id) WHERE failures > 0;
CREATE INDEX notices_unread_failures ON notices (seq) WHERE is_read = 0
  AND (status IN ('failed', 'uncertain') OR status = 'skipped'
    OR kind IN ('plan.overdue', 'plan.events_skipped'));

-- The words of each run's result, which is where the two databases differ. The index holds the runs up
-- to `through`, except those that had not ended when it passed them. These three are never copied.
CREATE SEARCH INDEX;
CREATE TABLE run_search_state (through BIGINT NOT NULL);
INSERT INTO run_search_state VALUES (0);
CREATE TABLE run_search_pending (seq BIGINT NOT NULL PRIMARY KEY);
