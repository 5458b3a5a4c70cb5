//! Confinement. The daemon works out a job's [`Grants`], and its supervisor has the system
//! enforce them.

mod git_identity;
mod grants;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(any(test, not(target_os = "linux")))]
mod macos;
mod protection;
mod system;
mod toolchains;

pub(crate) use git_identity::git_identity;
pub(crate) use grants::{Grants, real};
#[cfg(target_os = "linux")]
pub(crate) use linux::{check, command};
#[cfg(not(target_os = "linux"))]
pub(crate) use macos::{check, command};
pub(crate) use protection::protection;

use rota_core::ports::SandboxFault;

fn unavailable(cause: impl std::fmt::Display) -> SandboxFault {
    SandboxFault(format!(
        "this machine cannot enforce the sandbox: {cause}; only permission `full` runs without it"
    ))
}
