//! The sandbox on real processes. This binary also plays the programs that the tests need.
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

mod agents;
mod confinement;
mod files;
mod fixture;
mod jobs;
mod limits;
mod programs;
mod protection;
mod roles;
mod worktrees;

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    if let Some(code) = roles::play(&args) {
        return code;
    }
    // Without git these are listed as ignored.
    let no_git = !fixture::has_git();
    let with_git =
        worktrees::trials().into_iter().chain(protection::trials()).chain(agents::trials());
    let with_git = with_git.map(|trial| trial.with_ignored_flag(no_git));
    let others =
        [confinement::trials, files::trials, jobs::trials, limits::trials, programs::trials];
    let trials = others.iter().flat_map(|trials| trials()).chain(with_git).collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn trial<F: Future<Output = ()> + 'static>(name: &str, test: fn() -> F) -> Trial {
    Trial::test(name.trim_start_matches("it::"), move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(runtime.block_on(async { tokio::time::timeout(fixture::TIME_LIMIT, test()).await })?)
    })
}
