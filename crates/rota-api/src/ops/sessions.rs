use jiff::Timestamp;

use super::{Done, data};
use crate::{Access, BearerText, Descriptor, Info, Operation, declare};

pub(super) const OPERATIONS: &[Descriptor] =
    &[declare::<CreateLoginCode>(), declare::<OpenSession>(), declare::<CloseSession>()];

data! {
    /// Makes a code that opens one session of the web pages, once and soon.
    pub struct CreateLoginCode {}

    /// Uses a login code up.
    pub struct OpenSession {
        code: BearerText,
    }

    /// Ends the caller's own session, or from the command line every session and code.
    pub struct CloseSession {}

    /// A login code, or a session's cookie.
    pub struct Pass {
        secret: BearerText,
        expires_at: Timestamp,
    }
}

impl Operation for CreateLoginCode {
    type Reply = Pass;
    const INFO: Info = Info::write("CreateLoginCode", Access::Owner).without_receipt();
}

impl Operation for OpenSession {
    type Reply = Pass;
    const INFO: Info = Info::write("OpenSession", Access::Open).without_receipt();
}

impl Operation for CloseSession {
    type Reply = Done;
    const INFO: Info = Info::write("CloseSession", Access::Owner);
}
