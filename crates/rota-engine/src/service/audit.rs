//! The audit trail. Every change is entered by the transaction that makes it.

use rota_api::ops::{AuditReply, ListAudit};
use rota_api::{Request, Result};
use rota_core::audit::AuditEntry;
use rota_core::journal::Decision;
use rota_core::plan::Plan;
use rota_core::text::listed;
use rota_store::Tx;
use serde_json::{Value, json};

use super::{RequestContext, lookup, paging};

/// What a request asks for, in the trail's words.
#[derive(Clone)]
pub(super) struct Audit {
    action: String,
    /// What its reply will not say.
    detail: Option<String>,
    /// The plan as the request names it, where the reply will not.
    plan: Option<String>,
}

impl Audit {
    /// An operation is entered under its own name unless it has a better one here.
    pub fn of(request: &Request) -> Option<Self> {
        let plain = Self { action: snake_case(request.name()), detail: None, plan: None };
        let called = |action: &str| Self { action: action.into(), ..plain.clone() };
        Some(match request {
            // Each plan that a file changes is entered by `enter_save`.
            Request::MarkRead(_) | Request::ApplyPlans(_) => return None,
            Request::Decide(op) => {
                let (action, detail) = match op.decision {
                    Decision::Approve { always } => ("approve", always.then_some("always")),
                    Decision::Answer { .. } => ("answer", None),
                    Decision::Deny => ("deny", None),
                    Decision::Happened => ("resolve", Some("happened")),
                    Decision::Retry => ("resolve", Some("retry")),
                    Decision::Abandon => ("resolve", Some("abandon")),
                };
                Self { detail: detail.map(Into::into), ..called(action) }
            }
            Request::RunNow(op) if op.rehearse => called("rehearse"),
            Request::Backfill(op) => Self { plan: Some(op.plan.clone()), ..plain },
            Request::ResetMemory(op) => Self { plan: Some(op.plan.clone()), ..plain },
            Request::ChangeThread(op) => called(&format!("{}_thread", op.action)),
            // It is entered only if it named a token, so it is no secret that was pasted by mistake.
            Request::RevokeToken(op) => Self { detail: Some(op.token.clone()), ..plain },
            _ => plain,
        })
    }

    pub fn enter(&self, tx: &mut Tx<'_>, cx: RequestContext<'_>, reply: &Value) -> Result<()> {
        let text = |key: &str| {
            let mut places = [&reply["plan"], &reply["run"], reply].into_iter();
            places.find_map(|place| place[key].as_str()).map(str::to_owned)
        };
        let plan_id = match &self.plan {
            Some(given) => Some(lookup::plan(tx, given)?.id),
            None => text("plan_id").map(Into::into),
        };
        let changed = reply["changed"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let changed: Vec<_> = changed.collect();
        let facts = [
            text("plan_name").or_else(|| text("name")),
            reply["plan"]["revision"].as_u64().map(|revision| format!("revision {revision}")),
            (!changed.is_empty()).then(|| format!("changed {}", listed(changed))),
            text("token_id").map(|id| format!("token:{id}")),
            reply["thread_id"].as_str().map(|id| format!("thread {id}")),
            reply["drain"]["until"].as_str().map(|until| format!("until {until}")),
            self.detail.clone(),
        ];
        tx.put_audit(&AuditEntry {
            plan_id,
            run_id: text("run_id").map(Into::into),
            detail: facts.into_iter().flatten().collect::<Vec<_>>().join("; "),
            ..AuditEntry::new(&cx.actor.name, &self.action, cx.now)
        })
    }
}

/// Enters a plan that a file has defined, in the words that the same request would get.
pub(super) fn enter_save(
    tx: &mut Tx<'_>,
    cx: RequestContext<'_>,
    plan: &Plan,
    changed: &[String],
) -> Result<()> {
    let action = if plan.revision == 1 { "create_plan" } else { "update_plan" };
    let audit = Audit { action: action.into(), detail: Some("from a file".into()), plan: None };
    let plan = json!({"plan_id": plan.id, "name": plan.spec.name, "revision": plan.revision});
    audit.enter(tx, cx, &json!({"plan": plan, "changed": changed}))
}

fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    for notice_body in name.chars() {
        snake.extend((notice_body.is_ascii_uppercase() && !snake.is_empty()).then_some('_'));
        snake.push(notice_body.to_ascii_lowercase());
    }
    snake
}

pub(super) fn list(tx: &mut Tx<'_>, op: ListAudit) -> Result<AuditReply> {
    let plan = match op.plan {
        Some(id) if tx.last_revision(&id.clone().into())?.is_some() => Some(id.into()),
        Some(given) => Some(lookup::plan(tx, &given)?.id),
        None => None,
    };
    let (limit, before) = (paging::limit(op.limit)?, paging::number(op.cursor.as_deref())?);
    let mut entries = tx.audit_trail(plan.as_ref(), before, limit + 1)?;
    let next_cursor = paging::cut(&mut entries, limit, |last| last.id.to_string());
    Ok(AuditReply { entries, next_cursor })
}
