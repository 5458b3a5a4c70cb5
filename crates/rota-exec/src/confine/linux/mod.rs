//! Confinement on Linux, in three layers: Landlock for files, a seccomp filter for what Landlock
//! leaves open, and a broker in the supervisor for the calls that neither can judge.
//!
//! Where Landlock or the broker cannot be had, namespaces take Landlock's place. Without the
//! broker, a [`MountGuard`](super::MountGuard) protects files in its place.

mod advice;
mod bpf;
mod broker;
mod caller;
mod changes;
mod checkouts;
mod connections;
mod features;
mod git_files;
mod hidden_home;
mod namespace;
mod pid_namespace;
mod private_network;
mod private_root;
mod proc_files;
mod ruleset;
mod shared_memory;
mod syscalls;
#[cfg(test)]
mod tests;
mod times;

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use landlock::RulesetCreated;
use rota_core::ports::StartFault;
use rustix::thread::{CapabilitySet, CapabilitySets};

use super::{Grants, unavailable};
use crate::Program;
use crate::shortage::start_fault;
pub use advice::limitation;
use broker::Broker;
use features::MissingFeatures;
pub(crate) use hidden_home::hide_home;

/// Tries every layer on a thread or process that then ends, which is the only proof that they work.
pub(crate) fn check() -> Result<(), StartFault> {
    let missing = MissingFeatures::of_this_kernel();
    if missing.needs_namespaces() {
        return check_namespaces(missing);
    }
    let confinement = LinuxConfinement::build(&Grants::default(), missing)?;
    let trial = std::thread::Builder::new().spawn(move || confinement.enter().map(drop));
    let outcome = trial.and_then(|trial| trial.join().map_err(|_| io::ErrorKind::Other)?);
    outcome.map_err(|error| {
        start_fault(&error, unavailable(format!("a seccomp filter was refused ({error})")).0)
    })
}

/// Whether confined jobs get Landlock, and not the namespaces that stand in for it.
pub(crate) fn uses_landlock() -> bool {
    !MissingFeatures::of_this_kernel().needs_namespaces()
}

pub(super) fn lacks_broker() -> bool {
    MissingFeatures::of_this_kernel().broker.is_some()
}

fn check_namespaces(missing: MissingFeatures) -> Result<(), StartFault> {
    let confinement = LinuxConfinement::build(&Grants::default(), missing)?;
    let mut trial = crate::command::isolated("/bin/sh");
    let prepared = private_root::provide(&mut trial, &Grants::default());
    #[expect(unsafe_code, reason = "the trial must bind a child and not its caller")]
    // SAFETY: the closure only makes system calls. It ends the child, whose root holds no program.
    unsafe {
        trial.pre_exec(move || confinement.enter().map(|_| libc::_exit(0)));
    }
    prepared.and_then(|()| trial.status()).map(drop).map_err(|error| {
        let refusal = unavailable(advice::without_namespaces(missing, &error));
        // This is how the kernel says that user.max_user_namespaces is 0.
        let is_turned_off = error.raw_os_error() == Some(libc::ENOSPC);
        if is_turned_off { refusal.into() } else { start_fault(&error, refusal.0) }
    })
}

/// A command that runs `program` within `grants`. Its broker is a thread of the calling process.
pub(crate) fn command(grants: &Grants, program: &Program) -> Result<Command, StartFault> {
    command_covering(MissingFeatures::of_this_kernel(), grants, program)
}

/// Waits for the broker of a job that has no process left, which may still be making a call.
pub(crate) fn wait_for_broker() {
    _ = last_broker().take().map(JoinHandle::join);
}

fn last_broker() -> MutexGuard<'static, Option<JoinHandle<io::Result<()>>>> {
    static THREAD: Mutex<Option<JoinHandle<io::Result<()>>>> = Mutex::new(None);
    THREAD.lock().unwrap_or_else(PoisonError::into_inner)
}

fn command_covering(
    missing: MissingFeatures,
    grants: &Grants,
    program: &Program,
) -> Result<Command, StartFault> {
    let confinement = LinuxConfinement::build(grants, missing)?;
    let fault = |error: io::Error| start_fault(&error, unavailable(&error).0);
    let mut command = program.to_command();
    if missing.needs_namespaces() {
        private_root::provide(&mut command, grants).map_err(fault)?;
    } else {
        shared_memory::provide(&mut command, grants).map_err(fault)?;
    }

    let (inside, outside) = UnixStream::pair().map_err(fault)?;
    if missing.broker.is_none() {
        let broker = Broker::new(grants, missing.needs_namespaces()).map_err(fault)?;
        // If the broker fails, the kernel fails the calls that it would have judged.
        let serve = move || {
            drop_capabilities()?;
            broker.serve(&crate::descriptor::receive(outside)?)
        };
        *last_broker() = Some(std::thread::Builder::new().spawn(serve).map_err(fault)?);
    }
    #[expect(unsafe_code, reason = "the confinement must bind the child and not its supervisor")]
    // SAFETY: everything was built beforehand. The closure only makes system calls, and
    // neither allocates nor takes a lock, so it is safe between `fork` and `exec`.
    unsafe {
        command.pre_exec(move || match confinement.enter()? {
            Some(listener) => crate::descriptor::send(&inside, listener),
            None => Ok(()),
        });
    }
    Ok(command)
}

/// A command that has all of the user's rights, but whose connections lead only to the proxy at
/// `port`, if the system has a broker or namespaces for that.
pub(crate) fn command_behind_proxy(port: u16, program: &Program) -> io::Result<Command> {
    let mut command = program.to_command();
    let Some(filter) = syscalls::network_filter().filter(|_| !lacks_broker()) else {
        namespace::enter_if_allowed(&mut command, private_network::prepare(port)?)?;
        return Ok(command);
    };
    let ((inside, outside), broker) = (UnixStream::pair()?, Broker::of_connections(port)?);
    let serve = move || broker.serve(&crate::descriptor::receive(outside)?);
    std::thread::Builder::new().spawn(serve)?;
    #[expect(unsafe_code, reason = "the filter must bind the child and not its supervisor")]
    // SAFETY: the closure only makes system calls, so it is safe between `fork` and `exec`.
    unsafe {
        command.pre_exec(move || {
            rustix::thread::set_no_new_privs(true)?;
            crate::descriptor::send(&inside, filter.install()?)
        });
    }
    Ok(command)
}

struct LinuxConfinement {
    /// `None` where namespaces take its place.
    ruleset: Option<RulesetCreated>,
    filter: bpf::Filter,
    has_broker: bool,
}

impl LinuxConfinement {
    fn build(grants: &Grants, missing: MissingFeatures) -> Result<Self, StartFault> {
        let filter = syscalls::filter(grants.network, missing).ok_or_else(|| {
            unavailable("its processor is neither x86-64 nor 64-bit Arm; use a 64-bit system")
        })?;
        let ruleset = (!missing.needs_namespaces()).then(|| ruleset::build(grants)).transpose()?;
        Ok(Self { ruleset, filter, has_broker: missing.broker.is_none() })
    }

    /// Binds the calling thread and all that it starts. Returns the broker's end of the filter.
    fn enter(&self) -> io::Result<Option<OwnedFd>> {
        // This also keeps root from regaining its capabilities at `exec`.
        rustix::thread::set_no_new_privs(true)?;
        drop_capabilities()?;
        self.ruleset.iter().try_for_each(ruleset::enter)?;
        if self.has_broker {
            self.filter.install().map(Some)
        } else {
            self.filter.install_without_listener().map(|()| None)
        }
    }
}

/// Root keeps only the right to use files that others own, which Landlock or the mounts still bound.
fn drop_capabilities() -> io::Result<()> {
    let kept = rustix::thread::capabilities(None)?.effective & CapabilitySet::DAC_OVERRIDE;
    let sets =
        CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
    Ok(rustix::thread::set_capabilities(None, sets)?)
}
