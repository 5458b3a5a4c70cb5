//! The sandbox on real processes. This binary also plays the programs that the tests need.
#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::pin::Pin;
use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

/// Lists a module's tests. One that is left out is reported as dead code.
macro_rules! tests {
    ($($test:ident),* $(,)?) => {
        pub fn tests() -> Vec<crate::Test> {
            let name = |path: &'static str| path.trim_start_matches("it::");
            vec![$(crate::Test {
                name: name(concat!(module_path!(), "::", stringify!($test))),
                run: || Box::pin($test()),
            }),*]
        }
    };
}

mod agents;
mod confinement;
#[cfg(target_os = "linux")]
mod fallback;
mod files;
mod fixture;
mod jobs;
#[cfg(target_os = "linux")]
mod lacking;
mod limits;
mod programs;
mod protection;
mod proxy;
mod roles;
#[cfg(target_os = "linux")]
mod shared_supervisor;
mod web;
mod worktrees;

type TestBody = fn() -> Pin<Box<dyn Future<Output = ()>>>;

#[derive(Clone)]
pub struct Test {
    name: &'static str,
    run: TestBody,
}

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    if let Some(code) = roles::play(&args) {
        return code;
    }
    // Without git these are listed as ignored.
    let no_git = !fixture::has_git();
    let here = |test: Test| trial(test.name.into(), test.run, || ());
    let with_git = [worktrees::tests(), protection::tests(), agents::tests()].concat();
    let with_git = with_git.into_iter().map(|test| here(test).with_ignored_flag(no_git));
    let others = [confinement::tests, files::tests, jobs::tests, limits::tests, programs::tests];
    let trials = others.iter().flat_map(|tests| tests()).map(here).chain(with_git);
    let no_curl = !fixture::is_installed("curl");
    let trials =
        trials.chain(proxy::tests().into_iter().map(|it| here(it).with_ignored_flag(no_curl)));
    #[cfg(target_os = "linux")]
    let trials = {
        let is_limited = rota_exec::limitation().is_some();
        let shared = shared_supervisor::tests().into_iter();
        let shared = shared.map(move |it| here(it).with_ignored_flag(is_limited));
        trials.chain(fallback::all()).chain(shared)
    };
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}

/// The test gets a thread of its own, since `prepare` may change that for good.
fn trial(name: String, test: TestBody, prepare: fn()) -> Trial {
    let run = move || {
        prepare();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(runtime.block_on(async { tokio::time::timeout(fixture::TIME_LIMIT, test()).await })?)
    };
    Trial::test(name, move || {
        std::thread::spawn(run).join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
