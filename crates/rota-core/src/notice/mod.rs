//! What people are told.

pub mod alert;
pub mod chat;
pub mod event_loss;
pub mod notice_body;
pub mod plain;

use std::ops::Range;
use std::time::Duration;

use jiff::Timestamp;
use rota_schedule::{Rule, TimestampSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::text::head;
use crate::base::{PlanId, RunId};
use crate::conversation::ToolCall;
use crate::plan::{DeliverOn, Plan, PlanSpec, Suspension};
use crate::run::gate::Service;
use crate::run::{
    Disposition, NoticeKind, Reason, RunDetail, Status, TriggerKind, Wait, WaitCause,
};

/// A notice as the inbox keeps it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct InboxItem {
    /// Rises with time.
    pub id: u64,
    #[serde(rename = "type")]
    pub kind: NoticeKind,
    #[schemars(with = "TimestampSchema")]
    pub at: Timestamp,
    pub plan_id: PlanId,
    pub plan_name: String,
    pub run_id: Option<RunId>,
    /// The run's status at the time.
    pub status: Option<Status>,
    pub text: String,
    /// The bytes of `text` that are plain. The rest is Markdown.
    pub plain: Option<Range<usize>>,
    pub read: bool,
}

impl InboxItem {
    /// It is unread, is about no run, and gets its id when it is stored.
    pub fn new(notice: Notice, (plan_id, name): (&PlanId, &str), at: Timestamp) -> Self {
        let Notice { kind, text, plain, .. } = notice;
        let (plan_id, plan_name) = (plan_id.clone(), name.to_owned());
        Self {
            id: 0,
            kind,
            at,
            plan_id,
            plan_name,
            run_id: None,
            status: None,
            text,
            plain,
            read: false,
        }
    }

    /// At most the first `max_bytes` of its text, as Markdown.
    pub fn to_markdown(&self, max_bytes: usize) -> String {
        let plain = plain::part_of(self.kind, &self.text, self.plain.as_ref());
        plain::to_markdown(head(&self.text, max_bytes), plain.as_ref(), &self.plan_name)
    }
}

/// Something to tell: always to the inbox, and to `channels`.
#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub kind: NoticeKind,
    pub text: String,
    pub channels: Vec<String>,
    /// The bytes of `text` that a program printed. The rest is Markdown.
    pub plain: Option<Range<usize>>,
}

impl Notice {
    pub fn new(kind: NoticeKind, text: String, channels: Vec<String>) -> Self {
        Self { kind, text, channels, plain: None }
    }

    /// What a run's end says, if anything.
    pub fn of_outcome(spec: &PlanSpec, run: &RunDetail) -> Option<Self> {
        let (name, id) = (&spec.name, run.run.run_id.short());
        let error = run.error.as_deref().unwrap_or_default();
        let is_one_off = matches!(spec.schedule, Rule::Once { .. });
        let is_lost = matches!(run.run.reason, Some(Reason::Missed | Reason::InactiveHours))
            && !error.is_empty();
        let text = match (run.run.status, run.run.reason) {
            _ if run.run.rehearsal || run.run.disposition == Some(Disposition::Steered) => None,
            (Status::Succeeded, None) => run.output.clone(),
            (Status::Failed, _) => Some(failure_text(name, &run.run.run_id, error)),
            (Status::Uncertain, _) => {
                Some(format!("\"{name}\" may or may not be done. {error}\nSee `rota log {id}`."))
            }
            // A run that was replaced is no news, unless that cut off an unsafe call.
            (Status::Cancelled, reason)
                if run.run.started_at.is_some() && (reason.is_none() || !error.is_empty()) =>
            {
                Some(format!("\"{name}\" was cancelled. {error}").trim_end().to_owned())
            }
            // Somebody chose these.
            (Status::Skipped, Some(Reason::Precheck | Reason::Paused | Reason::Deleted)) => None,
            (Status::Skipped, _)
                if (is_one_off || is_lost) && run.run.trigger == TriggerKind::Scheduled =>
            {
                let due = spec.local_time(run.run.due_at);
                let plan = run.run.plan_id.short();
                Some(match run.run.reason {
                    Some(Reason::Budget | Reason::Quota) => format!(
                        "\"{name}\" was due at {due} and was skipped. {error}\n`rota run {plan}` \
                         tries it again."
                    ),
                    _ => format!(
                        "\"{name}\" was due at {due} and was missed. `rota run {plan}` runs it now."
                    ),
                })
            }
            _ => None,
        }?;
        let is_delivered = match spec.policy.deliver_on {
            // Its owner wants no message at this hour, so only the inbox hears of it.
            _ if run.run.reason == Some(Reason::InactiveHours) && !is_one_off => false,
            DeliverOn::Always => true,
            DeliverOn::Failure => !matches!(run.run.status, Status::Succeeded | Status::Cancelled),
            DeliverOn::Never => false,
        };
        let channels = if is_delivered { spec.deliver.clone() } else { Vec::new() };
        Some(Self::new(NoticeKind::RunFinished, text, channels))
    }

    /// What a run that starts to wait says, if anybody needs to know.
    pub fn of_wait(spec: &PlanSpec, run: &RunId, wait: &Wait) -> Option<Self> {
        /// The whole of a call is shown where it is approved.
        const SHOWN_BYTES: usize = 1000;
        let (name, id, until) = (&spec.name, run.short(), spec.local_time(wait.until));
        let command = |verb| crate::run::decision::command(verb, run, wait);
        let show = |call: &ToolCall| {
            let arguments = call.arguments.to_string();
            let more = if arguments.len() > SHOWN_BYTES { "…" } else { "" };
            format!("{} {}{more}", call.tool, head(&arguments, SHOWN_BYTES))
        };
        let text = match &wait.cause {
            WaitCause::Approval { calls, .. } => {
                // A command that approves must not stand beside only a part of what it approves.
                let yes =
                    match calls.iter().any(|call| call.arguments.to_string().len() > SHOWN_BYTES) {
                        true => format!(
                            "read the rest with `rota log {id}`, which says how to approve,"
                        ),
                        false => format!("answer with `{}`", command("approve")),
                    };
                format!(
                    "\"{name}\" waits for your approval of:\n{}\nBy {until}, {yes} or `{}`.",
                    calls.iter().map(show).collect::<Vec<_>>().join("\n"),
                    command("deny")
                )
            }
            WaitCause::Question { tool, message, schema, .. } => format!(
                "\"{name}\" has a question from {tool}:\n{}\nIts answer must fit {}\nBy {until}, \
                 answer with `{} --answer JSON` or `{}`.",
                head(message, SHOWN_BYTES),
                head(&schema.to_string(), SHOWN_BYTES),
                command("approve"),
                command("deny")
            ),
            WaitCause::InDoubt { call, error } => format!(
                "\"{name}\" made a call and got no result ({error}):\n{}\nFind out whether it took \
                 effect. Then, by {until}, run `{}` with --happened, --retry or --abandon.",
                show(call),
                command("resolve")
            ),
            WaitCause::Auth { error, .. } => format!(
                "\"{name}\" holds its events until its provider lets it in, and tries each minute. \
                 {error}"
            ),
            WaitCause::Quota { provider } => format!(
                "\"{name}\" waits because the quota at {provider} is used up. It tries again at \
                 {until}."
            ),
            WaitCause::ConversationOpen { provider } => format!(
                "\"{name}\" waits because its conversation is open in {provider}. Close it there, \
                 and the run goes on within a minute; or `rota cancel {id}`."
            ),
            // An outage is told of once for all its runs, and a cap has its own warnings.
            WaitCause::Retry { .. } | WaitCause::Outage { .. } | WaitCause::Budget { .. } => {
                return None;
            }
        };
        Some(Self::alert(NoticeKind::RunWaiting, spec, text))
    }

    pub fn of_outage(
        spec: &PlanSpec,
        service: &Service,
        (since, error): (Timestamp, &str),
    ) -> Self {
        let (name, since) = (&spec.name, spec.local_time(since));
        let text = format!(
            "rota has had no answer from {service} since {since}: {error}\nThe runs that need it, \
             such as that of \"{name}\", wait and go on by themselves when it is back."
        );
        Self::alert(NoticeKind::ServiceOutage, spec, text)
    }

    pub fn of_suspension(plan: &Plan, why: Suspension) -> Self {
        let (name, id) = (&plan.spec.name, plan.id.short());
        let text = match why {
            Suspension::Failures => format!(
                "\"{name}\" is suspended after {}. See `rota runs {id}`, and then `rota resume \
                 {id}`.",
                match plan.failures {
                    1 => "a failure".into(),
                    count => format!("{count} failures in a row"),
                }
            ),
            Suspension::TargetInactive => {
                format!("\"{name}\" is suspended because its thread is archived.")
            }
            Suspension::UpstreamDeleted => format!(
                "\"{name}\" is suspended because the plan that it runs after was deleted. Give it \
                 another schedule with `rota edit {id} --when`."
            ),
            Suspension::FileBroken => {
                format!("\"{name}\" is suspended because its file is broken.")
            }
            Suspension::FileRemoved => {
                format!("\"{name}\" is suspended because its file was removed.")
            }
            Suspension::PluginDisabled => {
                format!("\"{name}\" is suspended because its plugin is not enabled.")
            }
            Suspension::Broken => format!(
                "\"{name}\" is suspended because its schedule or zone can no longer be read. Give \
                 it new ones with `rota edit {id}`."
            ),
        };
        Self::alert(NoticeKind::PlanSuspended, &plan.spec, text)
    }

    /// Its channels are part of what cannot be read, so this reaches only the inbox.
    pub fn of_damage(id: &PlanId, name: &str) -> Self {
        let text = format!(
            "\"{name}\" ({}) is suspended because its records cannot be read. Restore a backup, or \
             add the plan again.",
            id.short()
        );
        Self::new(NoticeKind::PlanSuspended, text, Vec::new())
    }

    pub fn of_plan_ahead_of_clock(plan: &Plan) -> Self {
        let (name, id) = (&plan.spec.name, plan.id.short());
        let until = plan.next_slot.map(|next| format!(" before {}", plan.spec.zone().local(next)));
        let text = format!(
            "The clock went back, so \"{name}\" would not run{}. If the clock is right now, `rota \
             rearm {id}` starts it again from the present.",
            until.unwrap_or_default()
        );
        Self::alert(NoticeKind::PlanAheadOfClock, &plan.spec, text)
    }

    /// The notice for those of its channels that have not heard of `subject`, unless all have and
    /// the inbox has too. `is_new` is asked once for each of them, with a key that names both.
    /// Plans that share a cap or a provider need not share a channel, and each is affected.
    pub fn unless_sent(
        mut self,
        subject: &str,
        spec: &PlanSpec,
        mut is_new: impl FnMut(String) -> bool,
    ) -> Option<Self> {
        let chat = spec.chat.chat_id.as_deref().unwrap_or_default();
        let is_first = is_new(subject.into());
        self.channels.retain(|channel| is_new(format!("{subject} {channel} {chat}")));
        (is_first || !self.channels.is_empty()).then_some(self)
    }

    /// What a run chooses to say, and good news, go to the plan's channels unless it wants nothing.
    pub fn news(kind: NoticeKind, spec: &PlanSpec, text: String) -> Self {
        let is_wanted = spec.policy.deliver_on != DeliverOn::Never;
        Self::new(kind, text, if is_wanted { spec.deliver.clone() } else { Vec::new() })
    }

    /// Alerts need a person, so they go to the plan's channels whatever `deliver_on` says.
    pub fn alert(kind: NoticeKind, spec: &PlanSpec, text: String) -> Self {
        Self::new(kind, text, spec.deliver.clone())
    }
}

pub fn failure_text(plan: &str, run: &RunId, error: &str) -> String {
    format!("\"{plan}\" failed. {error}\nSee `rota log {}`.", run.short())
}

/// However long a channel asks rota to wait.
pub const LONGEST_REDELIVERY_DELAY: Duration = Duration::from_secs(24 * 3600);

/// A channel with messages that have not got through.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StuckChannel {
    pub channel: String,
    pub messages: u64,
    /// Why the newest of them did not.
    pub error: String,
}

/// What the inbox says of a message that was given up.
pub fn undelivered(plan: &str, run: Option<&RunId>, channel: &str, why: &str) -> String {
    let which = run.map_or("--all", RunId::short);
    format!(
        "A message about \"{plan}\" did not reach {channel}: {why}.\nIt is kept, and `rota \
         redeliver {which}` sends it again."
    )
}

/// How long after its `attempts`-th failure a delivery is tried again: three times in the first
/// half minute, and then ever more slowly. `None` once it is a day old.
pub fn redelivery_delay(attempts: u32, age: Duration, asked: Option<Duration>) -> Option<Duration> {
    const SECONDS: [u64; 9] = [1, 4, 15, 30, 60, 120, 300, 600, 1800];
    const DAY: Duration = Duration::from_secs(24 * 3600);
    let step = (attempts.saturating_sub(1) as usize).min(SECONDS.len() - 1);
    // Age alone would give up on a message that had one try before a weekend's sleep.
    let is_spent = age >= DAY && attempts as usize > SECONDS.len();
    (!is_spent).then(|| {
        Duration::from_secs(SECONDS[step])
            .max(asked.unwrap_or_default().min(LONGEST_REDELIVERY_DELAY))
    })
}
