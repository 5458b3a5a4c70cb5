//! Confinement on Linux, in three layers: Landlock for files, a seccomp filter for what Landlock
//! leaves open, and a broker in the supervisor for the calls that neither can judge.

mod bpf;
mod broker;
mod caller;
mod changes;
mod checkouts;
mod git_files;
mod hidden_home;
mod namespace;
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

use landlock::RulesetCreated;
use rota_core::ports::StartFault;
use rustix::thread::{CapabilitySet, CapabilitySets};

use super::{Grants, unavailable};
use crate::Program;
use crate::shortage::start_fault;
use broker::Broker;
pub(crate) use hidden_home::hide_home;
use ruleset::MissingFeatures;

/// Tries every layer on a thread that then ends, which is the only proof that they work here.
pub(crate) fn check() -> Result<(), StartFault> {
    let confinement =
        LinuxConfinement::build(&Grants::default(), MissingFeatures::of_this_kernel())?;
    let trial = std::thread::Builder::new().spawn(move || confinement.enter().map(drop));
    let outcome = trial.and_then(|trial| trial.join().map_err(|_| io::ErrorKind::Other)?);
    outcome.map_err(|error| {
        start_fault(&error, unavailable(format!("a seccomp filter was refused ({error})")).0)
    })
}

/// A command that runs `program` within `grants`. Its broker is a thread of the calling process.
pub(crate) fn command(grants: &Grants, program: &Program) -> Result<Command, StartFault> {
    command_covering(MissingFeatures::of_this_kernel(), grants, program)
}

fn command_covering(
    missing: MissingFeatures,
    grants: &Grants,
    program: &Program,
) -> Result<Command, StartFault> {
    let confinement = LinuxConfinement::build(grants, missing)?;
    let fault = |error: io::Error| start_fault(&error, unavailable(&error).0);
    let broker = Broker::new(grants).map_err(fault)?;
    let (inside, outside) = UnixStream::pair().map_err(fault)?;
    // If the broker fails, the kernel fails the calls that it would have judged.
    let serve = move || {
        drop_capabilities()?;
        broker.serve(&crate::descriptor::receive(outside)?)
    };
    std::thread::Builder::new().spawn(serve).map_err(fault)?;

    let mut command = program.to_command();
    shared_memory::provide(&mut command, grants).map_err(fault)?;
    #[expect(unsafe_code, reason = "the confinement must bind the child and not its supervisor")]
    // SAFETY: everything was built beforehand. The closure only makes system calls, and
    // neither allocates nor takes a lock, so it is safe between `fork` and `exec`.
    unsafe {
        command.pre_exec(move || crate::descriptor::send(&inside, confinement.enter()?));
    }
    Ok(command)
}

struct LinuxConfinement {
    ruleset: RulesetCreated,
    filter: bpf::Filter,
}

impl LinuxConfinement {
    fn build(grants: &Grants, missing: MissingFeatures) -> Result<Self, StartFault> {
        let filter = syscalls::filter(grants.network, missing)
            .ok_or_else(|| unavailable("its processor is neither x86-64 nor 64-bit Arm"))?;
        let ruleset = ruleset::build(grants)?;
        // The broker reads paths from a job's memory, which Yama's strictest modes forbid.
        let scope = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope");
        if matches!(scope.as_deref().map(str::trim), Ok("2" | "3")) {
            return Err(unavailable("it needs kernel.yama.ptrace_scope to be 0 or 1").into());
        }
        Ok(Self { ruleset, filter })
    }

    /// Binds the calling thread and all that it starts. Returns the broker's end of the filter.
    fn enter(&self) -> io::Result<OwnedFd> {
        // This also keeps root from regaining its capabilities at `exec`.
        rustix::thread::set_no_new_privs(true)?;
        drop_capabilities()?;
        ruleset::enter(&self.ruleset)?;
        self.filter.install()
    }
}

/// Root keeps only the right to use files that others own, which Landlock still bounds.
fn drop_capabilities() -> io::Result<()> {
    let kept = rustix::thread::capabilities(None)?.effective & CapabilitySet::DAC_OVERRIDE;
    let sets =
        CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
    Ok(rustix::thread::set_capabilities(None, sets)?)
}
