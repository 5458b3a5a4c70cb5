//! What follows a precheck, a script or a verifier.

use super::{Facts, Step, back_off};
use crate::base::later;
use crate::base::text::tail;
use crate::plan::{Permission, PlanSpec};
use crate::ports::{Exit, Limit};
use crate::run::journal::{Shell, ShellRole, State};
use crate::run::{EndStatus, Reason, RunOutcome, Wait, WaitCause};

const TAIL_BYTES: usize = 2000;

const NO_NETWORK: &str = "The sandbox has no network. policy.network, with permission auto, allows \
                          it; Unix sockets need permission full.";

/// `None` where it is simply started again. A precheck or script that passed is no longer open.
pub(super) fn after(shell: &Shell, state: &State, facts: Facts<'_>) -> Option<Step> {
    let exit = shell.exit.unwrap_or(Exit::Lost);
    let explain = |what: &str| explain(what, shell, facts.spec);
    let is_denied = || denial(&shell.stderr, facts.spec).is_some();
    let outcome = match (shell.role, exit) {
        (ShellRole::Precheck | ShellRole::Verify, _) if shell.exit.is_none() => return None,
        (ShellRole::Precheck, _) if facts.rehearsal && is_denied() => {
            const WHY: &str = "A rehearsal writes nothing in the project, so a real run may pass.";
            RunOutcome::failed(Reason::Precheck, format!("{}\n{WHY}", explain("The precheck")))
        }
        // Most programs fail with status 1, and a broken monitor must not look like a quiet one.
        (ShellRole::Precheck, Exit::Code(1)) if !shell.stderr.trim().is_empty() => {
            const WHY: &str = "Status 1 means that nothing is new only if nothing is written to \
                               standard error. If that is harmless, send it to /dev/null.";
            RunOutcome::failed(Reason::Precheck, format!("{}\n{WHY}", explain("The precheck")))
        }
        (ShellRole::Precheck, Exit::Code(1)) if precheck_lacks_the_network(facts.spec) => {
            RunOutcome::failed(Reason::Precheck, explain("The precheck"))
        }
        (ShellRole::Precheck, Exit::Code(1)) => RunOutcome::skipped(Reason::Precheck),
        (ShellRole::Precheck, _) => RunOutcome::failed(Reason::Precheck, explain("The precheck")),
        (ShellRole::Verify, Exit::Code(0)) => state.outcome.clone()?,
        (ShellRole::Verify, _) => RunOutcome::failed(Reason::Verify, explain("The verifier"))
            .with_output(super::partial_output(state)),
        (ShellRole::Script, Exit::Lost) => {
            let error = "rota stopped while the script ran, and does not run a script twice.";
            let error = with_output_so_far(error, state);
            RunOutcome::explained(EndStatus::Uncertain, Reason::Interrupted, error)
                .with_output(shell.stdout.clone())
        }
        (ShellRole::Script, _) if state.failures <= facts.spec.policy.retries.unwrap_or(0) => {
            let cause = WaitCause::Retry { error: explain("The script") };
            return Some(Step::Wait(Wait {
                cause,
                until: later(facts.now, back_off(state.failures)),
            }));
        }
        (ShellRole::Script, _) => {
            let reason =
                if matches!(exit, Exit::Exceeded(_)) { Reason::Limit } else { Reason::ExitStatus };
            RunOutcome::failed(reason, explain("The script")).with_output(shell.stdout.clone())
        }
    };
    Some(Step::End(outcome))
}

/// What a model is told of its command: both streams whole, and how it ended.
pub fn command_result(exit: Exit, [stdout, stderr]: [&str; 2], spec: &PlanSpec) -> String {
    let how = ended("The command", exit, stderr.trim_end(), hint(exit, stderr, spec));
    if stdout.is_empty() { how } else { format!("{}\n{how}", stdout.trim_end()) }
}

/// How shell text ended, what it said last, and which setting would allow what was denied.
fn explain(what: &str, shell: &Shell, spec: &PlanSpec) -> String {
    let (exit, stderr) = (shell.exit.unwrap_or(Exit::Lost), &shell.stderr);
    // `curl -s` says nothing when it is denied.
    let offline = || lacks_the_network(spec).then_some(NO_NETWORK);
    let hint = hint(exit, stderr, spec).or_else(|| offline().filter(|_| stderr.is_empty()));
    ended(what, exit, &last_output(shell), hint)
}

/// `error`, and then the last output of any shell text that was cut off.
pub(super) fn with_output_so_far(error: &str, state: &State) -> String {
    let running = state.shell.as_ref().filter(|shell| shell.exit.is_none_or(|it| it == Exit::Lost));
    format!("{error}\n{}", running.map(last_output).unwrap_or_default()).trim_end().to_owned()
}

/// The end of each stream, in whole lines where it has several.
fn last_output(shell: &Shell) -> String {
    let ends = [&shell.stdout, &shell.stderr].map(|text| {
        let text = text.trim_end();
        match tail(text, TAIL_BYTES) {
            end if end.len() == text.len() => end.to_owned(),
            end => format!("[…]\n{}", end.split_once('\n').map_or(end, |(_, lines)| lines)),
        }
    });
    ends.join("\n").trim_matches('\n').to_owned()
}

fn ended(what: &str, exit: Exit, said: &str, hint: Option<&str>) -> String {
    let how = match exit {
        Exit::Code(code) => format!("ended with exit status {code}."),
        Exit::Signal(signal) => format!("was killed by signal {signal}."),
        Exit::Lost => "lost its supervisor.".into(),
        Exit::Exceeded(limit) => {
            let what = match limit {
                Limit::Cpu => "CPU time",
                Limit::Memory => "memory",
                Limit::Processes => "processes",
                Limit::FileSize => "file size",
            };
            format!("passed its limit on {what}, which [limits] in config.toml can raise.")
        }
    };
    let lines = [&format!("{what} {how}"), said, hint.unwrap_or_default()];
    lines.into_iter().filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

/// Whether a plan's shell text has no network, and names a program that does nothing without.
pub fn lacks_the_network(spec: &PlanSpec) -> bool {
    const PROGRAMS: &[&str] = &["curl", "gh", "scp", "ssh", "wget"];
    let is_gap = |c: char| c.is_whitespace() || ";|&(`".contains(c);
    let mut words = spec.scripts().flat_map(|text| text.split(is_gap));
    !spec.has_network() && words.any(|word| PROGRAMS.contains(&word))
}

/// `curl -s … | grep new` ends with status 1 and no word when it has no network. Only a command
/// counts here, since `grep curl` works.
fn precheck_lacks_the_network(spec: &PlanSpec) -> bool {
    let commands =
        spec.policy.precheck.iter().flat_map(|text| text.split([';', '|', '&', '(', '`', '\n']));
    let mut programs = commands.filter_map(|command| command.trim_start().split_once(' '));
    !spec.has_network() && programs.any(|(program, _)| ["curl", "wget"].contains(&program))
}

/// What would let failed shell text pass, where rota's own confinement is the likely cause.
fn hint(exit: Exit, stderr: &str, spec: &PlanSpec) -> Option<&'static str> {
    const NOT_FOUND: Exit = Exit::Code(127);
    let is_confined = spec.permission < Permission::Full;
    match denial(stderr, spec) {
        _ if exit == Exit::Code(0) => None,
        None if is_confined && misses_a_home_file(stderr) => Some(
            "In the sandbox, ~ is the plan's own folder. For a file of yours, give its full path \
             and add it to the project's read_paths in config.toml.",
        ),
        None if exit == NOT_FOUND => Some(
            "Programs are looked for on the daemon's PATH; `rota restart` gives it your present \
             one. For bash, start the text with #!/bin/bash.",
        ),
        denial => denial,
    }
}

/// Whether something was not found in a plan's home, which is named for the plan's id.
fn misses_a_home_file(stderr: &str) -> bool {
    let starts_with_an_id = |rest: &str| rest.find('/') == Some(16);
    tail(stderr, TAIL_BYTES).to_lowercase().lines().any(|line| {
        line.split("/homes/").skip(1).any(starts_with_an_id)
            && ["no such file", "not found", "can't cd"].iter().any(|sign| line.contains(sign))
    })
}

/// The kernel does not say what it denied, so this goes by what programs print then.
fn denial(stderr: &str, spec: &PlanSpec) -> Option<&'static str> {
    const NETWORK: &[&str] = &[
        "network is unreachable",
        "could not resolve",
        "couldn't connect",
        "could not connect",
        "error connecting",
        "enetunreach",
        "failed to connect",
        "name resolution",
        "getaddrinfo",
    ];
    const ANY: &[&str] = &[
        "permission denied",
        "operation not permitted",
        "read-only file system",
        "eacces",
        "eperm",
    ];
    let said = tail(stderr, 4 * TAIL_BYTES).to_lowercase();
    let says = |signs: &[&str]| signs.iter().any(|sign| starts_a_word(&said, sign));
    match spec.permission {
        Permission::Full => None,
        _ if !spec.has_network()
            && (says(NETWORK) || says(ANY) && says(&["socket", "connect", "urlopen"])) =>
        {
            Some(NO_NETWORK)
        }
        _ if !says(ANY) => None,
        _ if spec.policy.worktree
            && spec.permission > Permission::ReadOnly
            && said.contains("/.git/") =>
        {
            Some(
                "The sandbox may have denied this. A worktree's run can commit, but cannot change \
             the repository's branches or settings: its .git among the project's write_paths in \
             config.toml allows that.",
            )
        }
        Permission::ReadOnly => Some(
            "The sandbox may have denied this. With permission read-only it writes nothing: \
             permission ask allows writing in the project, and the project's read_paths in \
             config.toml allow reading elsewhere.",
        ),
        _ => Some(
            "The sandbox may have denied this. It reaches only the project's folder: the \
             project's read_paths and write_paths in config.toml allow more, policy.network \
             allows the network, and permission full drops the sandbox.",
        ),
    }
}

/// `EACCES` is a sign, and `fileAccess` is not.
fn starts_a_word(text: &str, sign: &str) -> bool {
    text.match_indices(sign).any(|(at, _)| !text[..at].ends_with(char::is_alphanumeric))
}
