use jiff::Timestamp;
use rota_core::drain::Drain;
use rota_core::id::PlanId;
use rota_core::node::Node;
use rota_core::notice::{InboxItem, StuckChannel};
use rota_core::plan::{ModelFields, Permission};
use rota_core::token::{Scope, Token};

use super::data;

data! {
    /// Succeeds if the caller is known, and is `unauthorized` otherwise.
    pub struct Authenticate {}

    pub struct Health {}

    /// Newest first.
    #[derive(Default)]
    pub struct Inbox {
        unread: bool,
        cursor: Option<String>,
        limit: Option<u32>,
    }

    /// Marks the items with ids from `from` through `through`.
    pub struct MarkRead {
        from: u64,
        through: u64,
    }

    pub struct CreateToken {
        name: String,
        scopes: Vec<Scope>,
        max_permission: Permission,
    }

    pub struct ListTokens {}

    pub struct RevokeToken {
        /// Its name or id.
        token: String,
    }

    pub struct HealthReply {
        version: String,
        /// Why the daemon is unhealthy, as `/healthz` judges it. Null while it is healthy.
        health_error: Option<String>,
        plans: PlanCounts,
        runs: RunCounts,
        /// Those in force, the last to end first.
        drains: Vec<Drain>,
        next_due_at: Option<Timestamp>,
        /// The first few of `plans.stranded`.
        stranded_plan_ids: Vec<PlanId>,
        unread: u64,
        pending_deliveries: u64,
        failed_deliveries: u64,
        stuck_channels: Vec<StuckChannel>,
        /// The name of the node that answers, and every node. Null and empty on SQLite.
        node: Option<String>,
        nodes: Vec<Node>,
        providers: Vec<String>,
        default_model: ModelFields,
        /// Why the configuration file is not the one in force.
        config_error: Option<String>,
        /// Why the store refuses writes.
        store_error: Option<String>,
    }

    #[derive(Default)]
    pub struct PlanCounts {
        active: u64,
        paused: u64,
        suspended: u64,
        ended: u64,
        stranded: u64,
    }

    #[derive(Default)]
    pub struct RunCounts {
        queued: u64,
        running: u64,
        waiting: u64,
    }

    pub struct InboxReply {
        items: Vec<InboxItem>,
        unread: u64,
        next_cursor: Option<String>,
    }

    pub struct NewToken {
        /// Shown this once.
        token: String,
        #[serde(flatten)]
        about: Token,
    }

    pub struct TokensReply {
        tokens: Vec<Token>,
    }
}
