//! The sandbox on real processes. This binary is also the supervisor that the tests use.
#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

/// Lists a module's tests. One that is left out is reported as dead code.
macro_rules! trials {
    ($($test:ident),* $(,)?) => {
        pub fn trials() -> Vec<libtest_mimic::Trial> {
            vec![$(crate::trial(concat!(module_path!(), "::", stringify!($test)), $test)),*]
        }
    };
}

mod fixture;
mod programs;

fn main() -> ExitCode {
    if std::env::args().nth(1).as_deref() == Some("__supervise") {
        return rota_sandbox::supervise();
    }
    libtest_mimic::run(&Arguments::from_args(), programs::trials()).exit_code()
}

fn trial<F: Future<Output = ()> + 'static>(name: &str, test: fn() -> F) -> Trial {
    Trial::test(name.trim_start_matches("it::"), move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(runtime.block_on(async { tokio::time::timeout(fixture::PATIENCE, test()).await })?)
    })
}
