use jiff::Timestamp;

use super::data;
use crate::BearerText;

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
