//! Which steps a job may leave in a rebase that the owner might later continue.

/// Every command of `git rebase --interactive` but `exec`, with its short form.
const COMMANDS: &[&str] = &[
    "b",
    "break",
    "d",
    "drop",
    "e",
    "edit",
    "f",
    "fixup",
    "l",
    "label",
    "m",
    "merge",
    "noop",
    "p",
    "pick",
    "r",
    "reset",
    "reword",
    "s",
    "squash",
    "t",
    "u",
    "update-ref",
];

/// Whether none of these steps runs a program.
pub fn is_harmless_rebase(steps: &str) -> bool {
    let mut commands = steps.lines().filter_map(|line| line.split_whitespace().next());
    commands.all(|command| command.starts_with('#') || COMMANDS.contains(&command))
}
