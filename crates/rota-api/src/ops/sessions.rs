use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Done;
use crate::{Access, BearerText, operations};

operations! {
    CreateLoginCode -> WebCredential: write(Access::Owner).without_receipt();
    OpenSession -> WebCredential: write(Access::Open).without_receipt();
    CloseSession -> Done: write(Access::Owner);
}

/// Makes a code that opens one session of the web pages, once and soon.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CreateLoginCode {}

/// Uses a login code up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenSession {
    pub code: BearerText,
}

/// Ends the caller's own session, or from the command line every session and code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CloseSession {}

/// A login code, or a session's cookie.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WebCredential {
    pub secret: BearerText,
    pub expires_at: Timestamp,
}
