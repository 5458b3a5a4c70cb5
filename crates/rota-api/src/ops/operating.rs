use rota_core::access::audit::AuditEntry;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Done;
use crate::rest::Verb::Get;
use crate::rest::{Arguments, Route};
use crate::{Access, Descriptor, Info, Operation, declare};

pub(super) const OPERATIONS: &[Descriptor] =
    &[declare::<Probe>(), declare::<ViewMetrics>(), declare::<ListAudit>()];

/// Succeeds if the daemon is healthy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Probe {}

impl Operation for Probe {
    type Reply = Done;
    const INFO: Info = Info::read("Probe", Access::Open);
    const ROUTES: &[Route<Self>] = &[Route::new(Get, "/healthz", "probe", |_| Self {})
        .about("Succeeds if the store works and slots fire when they are due")];
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ViewMetrics {}

impl Operation for ViewMetrics {
    type Reply = MetricsReply;
    const INFO: Info = Info::read("ViewMetrics", Access::READ_SETTINGS);
    const ROUTES: &[Route<Self>] =
        &[Route::get_as("text/plain", "/metrics", "view_metrics", |_| Self {})
            .about("Metrics in Prometheus's text format")];
}

/// Newest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ListAudit {
    /// A deleted plan is still found by its full id.
    pub plan: Option<String>,
    pub cursor: Option<String>,
    pub limit: Option<u32>,
}

impl Operation for ListAudit {
    type Reply = AuditReply;
    const INFO: Info = Info::read("ListAudit", Access::READ_SETTINGS);
    const ROUTES: &[Route<Self>] = &[Route::new(Get, "/v1/audit", "list_audit", list_audit)
        .about("List who changed or approved what, newest first")];
}

fn list_audit(given: &mut Arguments) -> ListAudit {
    let plan = given.word("plan_id", "Only this plan's. A deleted plan is found by its whole id");
    ListAudit { plan, cursor: given.cursor(), limit: given.limit() }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MetricsReply {
    /// In Prometheus's text format.
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AuditReply {
    pub entries: Vec<AuditEntry>,
    pub next_cursor: Option<String>,
}
