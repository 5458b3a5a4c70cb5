use jiff::Timestamp;
use rota_core::drain::Drain;
use rota_core::id::PlanId;
use rota_core::node::Node;
use rota_core::notice::{InboxItem, StuckChannel};
use rota_core::plan::{ModelFields, Permission};
use rota_core::token::{Scope, Token};
use serde_json::json;

use super::{DaemonState, Done, data};
use crate::rest::Verb::{Delete, Get, Post};
use crate::rest::{Arguments, Content, Route, Success, choice};
use crate::{Access, Descriptor, Info, Operation, declare};

pub(super) const OPERATIONS: &[Descriptor] = &[
    declare::<Authenticate>(),
    declare::<Health>(),
    declare::<Inbox>(),
    declare::<MarkRead>(),
    declare::<CreateToken>(),
    declare::<ListTokens>(),
    declare::<RevokeToken>(),
];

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
        /// Only the owner is told, and only by a daemon that runs.
        #[serde(skip_serializing_if = "Option::is_none")]
        daemon: Option<DaemonState>,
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

impl Operation for Authenticate {
    type Reply = Done;
    const INFO: Info = Info::read("Authenticate", Access::Known);
    const ROUTES: &[Route<Self>] = &[Route::with_content(
        Get,
        "/openapi.json",
        "view_openapi",
        |_| Self {},
        Content::Other("application/json"),
    )
    .about("This document")];
}

impl Operation for Health {
    type Reply = HealthReply;
    const INFO: Info = Info::read("Health", Access::READ_SETTINGS);
    const ROUTES: &[Route<Self>] = &[Route::new(Get, "/v1/status", "view_status", |_| Self {})
        .about("Show what is due, what runs and what is wrong")];
}

impl Operation for Inbox {
    type Reply = InboxReply;
    const INFO: Info = Info::read("Inbox", Access::READ_NO_MODEL);
    const ROUTES: &[Route<Self>] = &[Route::new(Get, "/v1/inbox", "list_inbox", inbox)
        .about("List notices, newest first, less those about plans out of the token's reach")];
}

impl Operation for MarkRead {
    type Reply = Done;
    const INFO: Info = Info::write("MarkRead", Access::WRITE_SETTINGS);
    const ROUTES: &[Route<Self>] =
        &[Route::new(Post, "/v1/inbox/read", "mark_read", mark_read).about("Mark notices as read")];
}

impl Operation for CreateToken {
    type Reply = NewToken;
    const INFO: Info = Info::write("CreateToken", Access::MANAGE_TOKENS).without_receipt();
    const ROUTES: &[Route<Self>] = &[Route::new(Post, "/v1/tokens", "create_token", create_token)
        .about("Make a token that is no stronger than the caller's. It is shown only here")
        .status(Success::Created)
        .example(r#"{"name": "ci", "scopes": ["plans.read"], "max_permission": "read-only"}"#)];
}

impl Operation for ListTokens {
    type Reply = TokensReply;
    const INFO: Info = Info::read("ListTokens", Access::READ_SETTINGS);
    const ROUTES: &[Route<Self>] =
        &[Route::new(Get, "/v1/tokens", "list_tokens", |_| Self {}).about("List tokens")];
}

impl Operation for RevokeToken {
    type Reply = Done;
    const INFO: Info = Info::write("RevokeToken", Access::MANAGE_TOKENS);
    const ROUTES: &[Route<Self>] =
        &[Route::new(Delete, "/v1/tokens/{id}", "revoke_token", |given| Self {
            token: given.id(),
        })
        .about("Revoke a token that is no stronger than the caller's")];
}

/// The largest whole number that every JSON reader keeps exact.
const MAX_ITEM_ID: u64 = (1 << 53) - 1;

fn inbox(given: &mut Arguments) -> Inbox {
    let unread = given.flag("unread", "Only those that are unread").unwrap_or(false);
    Inbox { unread, cursor: given.cursor(), limit: given.limit() }
}

fn mark_read(given: &mut Arguments) -> MarkRead {
    let from = given.count("from", "The lowest id; by default the first", MAX_ITEM_ID);
    let through =
        given.required("through", |it, name| it.count(name, "The highest id", MAX_ITEM_ID));
    MarkRead { from: from.unwrap_or(0), through: through.unwrap_or(0) }
}

fn create_token(given: &mut Arguments) -> CreateToken {
    let name = given.required_word("name", "One line, which no other token has");
    let scopes = given.required("scopes", scopes).unwrap_or_default();
    let about = "The strongest plan within its reach; `ask` by default";
    let max_permission = given.one_of("max_permission", about, Permission::ALL);
    CreateToken { name, scopes, max_permission: max_permission.unwrap_or(Permission::Ask) }
}

fn scopes(given: &mut Arguments, name: &'static str) -> Option<Vec<Scope>> {
    let schema = || json!({"type": "array", "minItems": 1, "items": choice(Scope::ALL)});
    given.note(name, "What it may do", schema);
    let scopes: Result<_, String> = given.fields.list(name)?.iter().map(|it| it.parse()).collect();
    scopes.map_err(|fault| given.fields.refuse(name, format!("each {fault}"))).ok()
}
