//! The table of operations: each one's reply, who may ask for it, and whether it changes anything.

use rota_core::token::Scope;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::ops::*;

pub trait Operation: Into<Request> {
    type Reply: Serialize + DeserializeOwned;
}

/// Who may ask for an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Anybody: the request carries its own proof.
    Open,
    /// Any caller that is known at all.
    Known,
    Scope(Scope),
    /// As `Scope`, but never a model, whatever its token or its plan says.
    Program(Scope),
    /// The owner alone, whatever a token's scopes.
    Owner,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Works on a read-only store, and never starts the daemon.
    Reads,
    NeedsDaemon,
}

/// A request can be declared only here, so none can lack its access.
macro_rules! operations {
    ($($name:ident -> $reply:ty: $access:expr, $effect:ident;)+) => {
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        pub enum Request {
            $($name($name),)+
        }

        impl Request {
            /// Every operation's name, access and effect.
            pub const TABLE: &[(&str, Access, Effect)] =
                &[$((stringify!($name), $access, Effect::$effect),)+];

            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$name(_) => stringify!($name),)+
                }
            }

            pub fn access(&self) -> Access {
                match self {
                    $(Self::$name(_) => $access,)+
                }
            }

            pub fn effect(&self) -> Effect {
                match self {
                    $(Self::$name(_) => Effect::$effect,)+
                }
            }
        }

        $(
            impl From<$name> for Request {
                fn from(operation: $name) -> Self {
                    Self::$name(operation)
                }
            }

            impl Operation for $name {
                type Reply = $reply;
            }
        )+
    };
}

impl Request {
    /// Whether a change can be answered from a receipt when it is repeated. A receipt must hold no
    /// token, and cannot cover an effect outside the store.
    pub fn can_replay(&self) -> bool {
        !matches!(
            self,
            Self::CreateToken(_)
                | Self::CreateLoginCode(_)
                | Self::SetSecret(_)
                | Self::DeleteSecret(_)
                | Self::TestChannel(_)
                | Self::CallHook(_)
        )
    }
}

const READ: Access = Access::Scope(Scope::PlansRead);
const WRITE: Access = Access::Scope(Scope::PlansWrite);
const READ_NO_MODEL: Access = Access::Program(Scope::PlansRead);
const WRITE_NO_MODEL: Access = Access::Program(Scope::PlansWrite);
/// A token that makes tokens can give itself any scope, so it must have them all.
const MANAGE_TOKENS: Access = Access::Scope(Scope::All);
const APPROVE: Access = Access::Scope(Scope::Approve);
const SETTINGS: Access = Access::Scope(Scope::SettingsRead);
const OPERATE: Access = Access::Scope(Scope::SettingsWrite);
const CONFIGURE: Access = Access::Scope(Scope::SettingsWrite);

operations! {
    Authenticate -> Done: Access::Known, Reads;
    Options -> OptionsReply: READ, Reads;
    Preview -> PreviewReply: READ, Reads;

    CreatePlan -> PlanReply: WRITE, NeedsDaemon;
    UpdatePlan -> PlanReply: WRITE, NeedsDaemon;
    DeletePlan -> DeleteReply: WRITE, NeedsDaemon;
    ViewPlan -> PlanReply: READ, Reads;
    ListPlans -> PlansReply: READ, Reads;
    Rearm -> RearmReply: WRITE_NO_MODEL, NeedsDaemon;
    ViewMemory -> MemoryReply: READ, Reads;
    ResetMemory -> MemoryReply: WRITE, NeedsDaemon;
    ListTools -> ToolsReply: SETTINGS, NeedsDaemon;

    ApplyPlans -> ApplyReply: WRITE_NO_MODEL, NeedsDaemon;
    DiffPlans -> ApplyReply: WRITE_NO_MODEL, Reads;

    CallHook -> HookReceipt: Access::Open, NeedsDaemon;
    RotateHook -> PlanReply: WRITE_NO_MODEL, NeedsDaemon;

    RunNow -> RunReceipt: WRITE, NeedsDaemon;
    Backfill -> BackfillReply: WRITE_NO_MODEL, NeedsDaemon;
    CancelRun -> RunReply: WRITE, NeedsDaemon;
    Decide -> RunReply: APPROVE, NeedsDaemon;
    ViewRun -> RunReply: READ, Reads;
    ListRuns -> RunsReply: READ, Reads;
    RunEvents -> EventsReply: READ, Reads;

    TurnTools -> TurnToolsReply: Access::Open, NeedsDaemon;
    CallTurnTool -> TurnToolReply: Access::Open, NeedsDaemon;

    ListThreads -> ThreadsReply: READ, Reads;
    ChangeThread -> ThreadReply: WRITE_NO_MODEL, NeedsDaemon;
    Say -> RunReceipt: WRITE_NO_MODEL, NeedsDaemon;

    Inbox -> InboxReply: READ_NO_MODEL, Reads;
    MarkRead -> Done: OPERATE, NeedsDaemon;
    Health -> HealthReply: SETTINGS, Reads;
    ViewUsage -> UsageReply: SETTINGS, Reads;
    LiftDayLimit -> UsageReply: Access::Owner, NeedsDaemon;

    StartDrain -> DrainReply: OPERATE, NeedsDaemon;
    Release -> ReleaseReply: OPERATE, NeedsDaemon;
    Probe -> Done: Access::Open, Reads;
    ViewMetrics -> MetricsReply: SETTINGS, Reads;
    ListAudit -> AuditReply: SETTINGS, Reads;

    Glance -> GlanceReply: Access::Owner, Reads;
    Overview -> OverviewReply: Access::Owner, Reads;
    Trends -> TrendsReply: Access::Owner, Reads;
    CreateLoginCode -> Pass: Access::Owner, NeedsDaemon;
    OpenSession -> Pass: Access::Open, NeedsDaemon;
    CloseSession -> Done: Access::Owner, NeedsDaemon;

    TestChannel -> TestReply: CONFIGURE, NeedsDaemon;
    Redeliver -> RedeliverReply: WRITE, NeedsDaemon;
    ListSecrets -> SecretsReply: SETTINGS, Reads;
    ViewSecret -> SecretReply: SETTINGS, Reads;
    SetSecret -> SecretReply: CONFIGURE, NeedsDaemon;
    DeleteSecret -> SecretReply: CONFIGURE, NeedsDaemon;

    CreateToken -> NewToken: MANAGE_TOKENS, NeedsDaemon;
    ListTokens -> TokensReply: SETTINGS, Reads;
    RevokeToken -> Done: MANAGE_TOKENS, NeedsDaemon;
}
