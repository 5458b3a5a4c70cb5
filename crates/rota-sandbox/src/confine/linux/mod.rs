//! Confinement on Linux, in three layers: Landlock for files, a seccomp filter for what Landlock
//! leaves open, and a broker in the supervisor for the few calls that a filter cannot judge.

mod bpf;
mod broker;
mod modes;
mod ruleset;
mod shared_memory;
mod syscalls;
#[cfg(test)]
mod tests;

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use landlock::RulesetCreated;
use rota_core::ports::SandboxFault;
use rustix::thread::{CapabilitySet, CapabilitySets};

use super::{Grants, unavailable};
use crate::{Program, protocol};
use broker::Broker;
use ruleset::Gaps;

/// Tries every layer on a thread that then ends, which is the only proof that they work here.
pub(crate) fn check() -> Result<(), SandboxFault> {
    let walls = Walls::build(&Grants::default(), Gaps::of_this_kernel())?;
    let trial = std::thread::Builder::new().spawn(move || walls.enter().map(drop));
    let outcome = trial.and_then(|trial| trial.join().map_err(|_| io::ErrorKind::Other)?);
    outcome.map_err(|error| unavailable(format!("a seccomp filter was refused ({error})")))
}

/// A command that runs `program` within `grants`. Its broker is a thread of the calling process.
pub(crate) fn command(grants: &Grants, program: &Program) -> Result<Command, SandboxFault> {
    command_covering(Gaps::of_this_kernel(), grants, program)
}

fn command_covering(
    gaps: Gaps,
    grants: &Grants,
    program: &Program,
) -> Result<Command, SandboxFault> {
    let walls = Walls::build(grants, gaps)?;
    let broker = Broker { writable: grants.write.clone() };
    let (inside, outside) = UnixStream::pair().map_err(unavailable)?;
    // If the broker fails, the kernel fails the calls that it would have judged.
    let serve = move || {
        drop_capabilities()?;
        broker.serve(&protocol::receive_descriptor(outside)?)
    };
    std::thread::Builder::new().spawn(serve).map_err(unavailable)?;

    let mut command = program.to_command();
    shared_memory::provide(&mut command, grants);
    #[expect(unsafe_code, reason = "the walls must bind the child and not its supervisor")]
    // SAFETY: everything was built beforehand. The closure only makes system calls, and
    // neither allocates nor takes a lock, so it is safe between `fork` and `exec`.
    unsafe {
        command.pre_exec(move || protocol::send_descriptor(&inside, walls.enter()?));
    }
    Ok(command)
}

struct Walls {
    ruleset: RulesetCreated,
    filter: bpf::Filter,
}

impl Walls {
    fn build(grants: &Grants, gaps: Gaps) -> Result<Self, SandboxFault> {
        let filter = bpf::Filter::compile(&syscalls::rules(grants.network, gaps))
            .ok_or_else(|| unavailable("its processor is neither x86-64 nor 64-bit Arm"))?;
        Ok(Self { ruleset: ruleset::build(grants)?, filter })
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
