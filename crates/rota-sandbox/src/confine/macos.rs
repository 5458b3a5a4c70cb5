//! Confinement on macOS, by `sandbox-exec` and a generated profile.
#![cfg_attr(target_os = "linux", expect(dead_code, reason = "compiled on Linux for its tests"))]

use std::path::Path;
use std::process::Command;

use rota_core::ports::SandboxFault;

use super::{Grants, unavailable};
use crate::Program;

const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

const BASE: &str = r#"(version 1)
(deny default)
(allow process-fork)
(allow signal process-info* (target same-sandbox))
(allow file-read-metadata ipc-posix-sem)
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.")
  (sysctl-name-prefix "kern.os") (sysctl-name-prefix "kern.max") (sysctl-name-prefix "vm.")
  (sysctl-name "kern.argmax" "kern.hostname" "kern.usrstack64" "kern.version"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read-data (literal "/" "/dev/random" "/dev/urandom"))
(allow file-read-data file-write-data (literal "/dev/null" "/dev/zero") (subpath "/dev/fd"))
"#;

/// IP, the resolver and certificate checks, but no other Unix socket.
const NETWORK: &str = r#"(allow system-socket)
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.SystemConfiguration.DNSConfiguration"
  "com.apple.SystemConfiguration.configd" "com.apple.dnssd.service" "com.apple.trustd.agent"))
"#;

pub(crate) fn check() -> Result<(), SandboxFault> {
    if Path::new(SANDBOX_EXEC).is_file() {
        Ok(())
    } else {
        Err(unavailable("it has neither Linux's Landlock nor macOS's sandbox-exec"))
    }
}

/// A command that runs `program` within `grants`.
pub(crate) fn command(grants: &Grants, program: &Program) -> Result<Command, SandboxFault> {
    check()?;
    let mut args = arguments(grants);
    args.push(program.command.clone());
    args.extend(program.args.iter().cloned());
    Ok(Program { command: SANDBOX_EXEC.into(), args, ..program.clone() }.to_command())
}

/// Paths go in as parameters, so that no name can be read as part of the profile.
fn arguments(grants: &Grants) -> Vec<String> {
    const READ: &str = "file-read* file-map-executable process-exec";
    let mut profile = format!("{BASE}{}", if grants.network { NETWORK } else { "" });
    let mut args = Vec::new();
    let read = grants.read.iter().map(|path| (path, ""));
    let write = grants.write.iter().map(|path| (path, " file-write*"));
    for (index, (path, more)) in read.chain(write).enumerate() {
        profile += &format!("(allow {READ}{more} (subpath (param \"P{index}\")))\n");
        args.extend(["-D".into(), format!("P{index}={}", path.display())]);
    }
    args.extend(["-p".into(), profile]);
    args
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_written_paths_are_writable_and_no_path_is_in_the_profile() {
        let odd = "/w\"))(allow default)";
        let grants =
            Grants { read: vec!["/r".into()], write: vec![odd.into()], ..Grants::default() };
        let args = arguments(&grants);
        assert_eq!(args[..5], ["-D", "P0=/r", "-D", &format!("P1={odd}"), "-p"]);
        assert_eq!(
            args[5].strip_prefix(BASE).unwrap(),
            "(allow file-read* file-map-executable process-exec (subpath (param \"P0\")))\n\
             (allow file-read* file-map-executable process-exec file-write* \
             (subpath (param \"P1\")))\n"
        );
    }

    #[test]
    fn the_network_is_closed_unless_granted() {
        for network in [false, true] {
            let profile = arguments(&Grants { network, ..Grants::default() }).pop().unwrap();
            assert!(profile.starts_with("(version 1)\n(deny default)\n"));
            assert_eq!(profile.contains("(allow network"), network);
            assert_eq!(profile.matches('(').count(), profile.matches(')').count());
        }
    }
}
