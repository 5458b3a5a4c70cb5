//! How an operation is declared.
//!
//! An operation is an entry in the `operations!` of a file in [`crate::ops`], with any number of
//! entries in that file's `routes`. The socket and the OpenAPI document derive from those.

mod message;
pub mod rest;

use std::fmt::Debug;

use rota_core::access::token::Scope;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

pub use self::message::*;

/// Declares a struct that implements [`Operation`] for each entry, and lists them all as `OPERATIONS`.
///
/// ```text
/// OPERATION -> REPLY: write(ACCESS).option(), receipt("NAME", FIELD) { FIELD: TYPE, }
/// ```
///
/// `read`, `write` and the options are functions of [`Info`]. `receipt` is for an operation that holds
/// its request id in a field of its own, and gives the name in its receipts' hashes.
macro_rules! operations {
    ($(
        $(#[$meta:meta])*
        $operation:ident -> $reply:ty: $effect:ident($access:expr) $(.$option:ident())*
        $(, receipt($receipt_name:literal, $id:ident))?
        { $($(#[$field_meta:meta])* $field:ident: $type:ty,)* }
    )+) => {
        $($(#[$meta])*
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        pub struct $operation {
            $($(#[$field_meta])* pub $field: $type,)*
        }

        impl $crate::Operation for $operation {
            type Reply = $reply;
            const INFO: $crate::Info = $crate::Info::$effect(stringify!($operation), $access)
                $(.$option())*
                $(.receipt_name($receipt_name))?;

            $(fn request_id(&self) -> Option<&str> {
                self.$id.as_deref()
            })?
        })+

        pub(super) const OPERATIONS: &[$crate::Descriptor] = &[$($crate::declare::<$operation>()),+];
    };
}
pub(crate) use operations;

/// Receipts store a hash of an operation's name and fields, so neither may change once released.
pub trait Operation: Debug + Serialize + DeserializeOwned + Send + Sync + 'static {
    type Reply: Serialize + DeserializeOwned + Send + 'static;
    const INFO: Info;

    /// The request id, for an operation that has a field for it. Others take the caller's.
    fn request_id(&self) -> Option<&str> {
        None
    }
}

/// What the pipeline needs to know of an operation before its handler runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Info {
    /// Its name on the socket, in the log and in the OpenAPI document.
    pub name: &'static str,
    pub access: Access,
    pub effect: Effect,
    /// Whether a repeated request is answered from its receipt.
    pub can_replay: bool,
    /// The name in its receipts' hashes, if that is not `name`.
    pub receipt_name: Option<&'static str>,
    /// Whether a caller that is limited to some projects may ask for it.
    pub is_within_projects: bool,
}

impl Info {
    pub const fn read(name: &'static str, access: Access) -> Self {
        Self {
            name,
            access,
            effect: Effect::Reads,
            can_replay: true,
            receipt_name: None,
            is_within_projects: false,
        }
    }

    pub const fn write(name: &'static str, access: Access) -> Self {
        Self::read(name, access).needs_daemon()
    }

    /// For a read that the store alone cannot answer.
    pub const fn needs_daemon(self) -> Self {
        Self { effect: Effect::NeedsDaemon, ..self }
    }

    /// For a change whose reply holds a credential, or whose effect is outside the store. A receipt
    /// must not keep the first and cannot cover the second.
    pub const fn without_receipt(self) -> Self {
        Self { can_replay: false, ..self }
    }

    /// For an operation whose handler shows and changes nothing outside the caller's projects. The
    /// engine's test `projects` demands a case for each.
    pub const fn within_projects(self) -> Self {
        Self { is_within_projects: true, ..self }
    }

    pub const fn receipt_name(self, name: &'static str) -> Self {
        Self { receipt_name: Some(name), ..self }
    }
}

/// Who may ask for an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Anybody: the request carries its own proof, or needs none.
    Open,
    /// Any caller that is known at all.
    Known,
    Scope(Scope),
    /// As `Scope`, but never a model, whatever its token or its plan says.
    Program(Scope),
    /// The owner alone, whatever a token's scopes.
    Owner,
}

impl Access {
    pub(crate) const READ: Self = Self::Scope(Scope::PlansRead);
    pub(crate) const WRITE: Self = Self::Scope(Scope::PlansWrite);
    pub(crate) const READ_NO_MODEL: Self = Self::Program(Scope::PlansRead);
    pub(crate) const WRITE_NO_MODEL: Self = Self::Program(Scope::PlansWrite);
    pub(crate) const READ_SETTINGS: Self = Self::Scope(Scope::SettingsRead);
    pub(crate) const WRITE_SETTINGS: Self = Self::Scope(Scope::SettingsWrite);
    pub(crate) const APPROVE: Self = Self::Scope(Scope::Approve);
    /// A token that makes tokens can give itself any scope, so it must have them all.
    pub(crate) const MANAGE_TOKENS: Self = Self::Scope(Scope::All);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Works on a read-only store, and never starts the daemon.
    Reads,
    NeedsDaemon,
}

/// An operation's declaration without its type, so that all of them fit in one list.
pub struct Descriptor {
    pub info: Info,
    pub(crate) decode: fn(&RawValue) -> serde_json::Result<Request>,
}

pub(crate) const fn declare<O: Operation>() -> Descriptor {
    Descriptor {
        info: O::INFO,
        decode: |fields| serde_json::from_str::<O>(fields.get()).map(Request::from),
    }
}
