use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Done;
use crate::{Access, BearerText, Descriptor, Info, Operation, declare};

pub(super) const OPERATIONS: &[Descriptor] =
    &[declare::<CreateLoginCode>(), declare::<OpenSession>(), declare::<CloseSession>()];

/// Makes a code that opens one session of the web pages, once and soon.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CreateLoginCode {}

impl Operation for CreateLoginCode {
    type Reply = WebCredential;
    const INFO: Info = Info::write("CreateLoginCode", Access::Owner).without_receipt();
}

/// Uses a login code up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenSession {
    pub code: BearerText,
}

impl Operation for OpenSession {
    type Reply = WebCredential;
    const INFO: Info = Info::write("OpenSession", Access::Open).without_receipt();
}

/// Ends the caller's own session, or from the command line every session and code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CloseSession {}

impl Operation for CloseSession {
    type Reply = Done;
    const INFO: Info = Info::write("CloseSession", Access::Owner);
}

/// A login code, or a session's cookie.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WebCredential {
    pub secret: BearerText,
    pub expires_at: Timestamp,
}
