//! Confinement. The daemon works out a job's [`Grants`], and its supervisor has the system
//! enforce them.

mod apple_tools;
mod git_settings;
mod grants;
mod hidden_home;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(any(test, not(target_os = "linux")))]
mod macos;
mod mount_guard;
mod protected_files;
mod protection;
mod recent;
mod system;
mod toolchains;
mod write_log;

pub(crate) use git_settings::git_identity;
pub(crate) use grants::{Egress, Grants, exists, real};
pub(crate) use hidden_home::HiddenHome;
#[cfg(target_os = "linux")]
use linux::lacks_broker;
#[cfg(target_os = "linux")]
pub use linux::limitation;
#[cfg(target_os = "linux")]
pub(crate) use linux::{
    check, command, command_behind_proxy, hide_home, uses_landlock, wait_for_broker,
};
#[cfg(not(target_os = "linux"))]
pub(crate) use macos::{check, command, command_behind_proxy};
pub(crate) use mount_guard::MountGuard;
pub use protected_files::ProtectedFiles;
pub(crate) use protection::protection;
pub(crate) use system::readable_in_container;
pub(crate) use write_log::WriteLog;

use std::sync::LazyLock;

use rota_core::ports::SandboxFault;

/// How a confined job differs on this machine from what it is elsewhere.
pub struct Limitation {
    /// A clause about the job.
    pub effect: String,
    /// `None` if nothing needs to be done.
    pub remedy: Option<&'static str>,
}

#[cfg(not(target_os = "linux"))]
pub fn limitation() -> Option<Limitation> {
    None
}

/// A profile judges every change by itself.
#[cfg(not(target_os = "linux"))]
fn lacks_broker() -> bool {
    false
}

/// Whether a confined job's [`WriteLog`] is filled.
pub(crate) fn sees_writes() -> bool {
    static HAS_BROKER: LazyLock<bool> =
        LazyLock::new(|| cfg!(target_os = "linux") && !lacks_broker());
    *HAS_BROKER
}

/// macOS has none.
#[cfg(not(target_os = "linux"))]
pub(crate) fn uses_landlock() -> bool {
    false
}

/// Nor has it a broker.
#[cfg(not(target_os = "linux"))]
pub(crate) fn wait_for_broker() {}

fn unavailable(cause: impl std::fmt::Display) -> SandboxFault {
    SandboxFault(format!(
        "this machine cannot enforce the sandbox: {cause}; only permission `full` runs without it"
    ))
}

/// macOS cannot nest its sandboxes, so one around an agent would stop the agent's own.
#[cfg(not(target_os = "linux"))]
pub(crate) fn hide_home(_: &mut std::process::Command, _: &HiddenHome) -> std::io::Result<()> {
    Ok(())
}
