#![expect(clippy::unwrap_used, reason = "fixtures fail their test")]

mod events;
mod fake;
mod guards;
mod openapi;
mod rest;
mod socket;
mod stdio;
