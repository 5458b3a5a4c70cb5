#![expect(clippy::unwrap_used, reason = "fixtures fail their test")]

mod webhook;
