use rota_core::audit::AuditEntry;

use super::data;

data! {
    /// Succeeds if the daemon is healthy.
    pub struct Probe {}

    pub struct ViewMetrics {}

    /// Newest first.
    #[derive(Default)]
    pub struct ListAudit {
        /// A deleted plan is still found by its full id.
        plan: Option<String>,
        cursor: Option<String>,
        limit: Option<u32>,
    }

    pub struct MetricsReply {
        /// In Prometheus's text format.
        text: String,
    }

    pub struct AuditReply {
        entries: Vec<AuditEntry>,
        next_cursor: Option<String>,
    }
}
