//! Runs the commands of `docs/tutorial.md`, and checks the output that the page shows for them.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Stdio;

use rota_testkit::home::{Home, Running};
use rota_testkit::model_server::{Answer, ModelServer};
use rota_testkit::sink::Sink;
use serde_json::{Value, json};
use tokio::process::Command;

use crate::workbench::text;

const PAGE: &str = include_str!("../../docs/tutorial.md");
/// The mock model and the sink take the place of these two.
const EXPORT_KEY: &str = "export ANTHROPIC_API_KEY=your-key";
const CHANNEL_URL: &str = "https://example.com/hook";

/// Something that the page tells its reader to do.
enum Step {
    Type { command: &'static str, shows: Vec<&'static str> },
    Configure(&'static str),
}

fn steps() -> Vec<Step> {
    let mut steps = Vec::new();
    for block in PAGE.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("toml", settings) => steps.push(Step::Configure(settings)),
            (language, session) => {
                assert_eq!(language, "console", "this block would go untested");
                for entry in session.strip_prefix("$ ").unwrap().split("\n$ ") {
                    let mut lines = entry.lines();
                    let command = lines.next().unwrap();
                    steps.push(Step::Type { command, shows: lines.collect() });
                }
            }
        }
    }
    steps
}

/// Whether `line` is `pattern`, in which `…` stands for any text.
fn matches(pattern: &str, line: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('…') else { return pattern == line };
    line.strip_prefix(start).is_some_and(|line| {
        (0..=line.len()).filter_map(|skipped| line.get(skipped..)).any(|end| matches(rest, end))
    })
}

/// The reader's shell, with `rota` installed and nothing configured.
struct Terminal {
    home: Home,
    folder: PathBuf,
    /// The short id of the latest run, which the page calls `RUN`.
    run: String,
}

impl Terminal {
    fn open() -> Self {
        let mut home = crate::home();
        let programs = home.user_dir().join("bin");
        fs::create_dir(&programs).unwrap();
        symlink(env!("CARGO_BIN_EXE_rota"), programs.join("rota")).unwrap();
        home.set_env("PATH", &format!("{}:/usr/bin:/bin", programs.display()));
        Self { folder: home.work_dir(), home, run: String::new() }
    }

    /// A shell with the home's variables, whose two output streams are merged as on a screen.
    fn shell(&self, command: &str) -> Command {
        let rota = self.home.command(&[]);
        let variables = rota.as_std().get_envs().map(|(name, value)| (name, value.unwrap()));
        #[expect(clippy::disallowed_methods, reason = "the page's commands need a shell")]
        let mut shell = Command::new("/bin/sh");
        shell.arg("-c").arg(format!("exec 2>&1; {command}")).current_dir(&self.folder);
        shell.env_clear().envs(variables).kill_on_drop(true);
        shell.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        shell
    }

    /// The command must succeed, and print the lines of `shows` in that order.
    async fn check(&mut self, command: &str, shows: &[&str]) {
        let command = command.replace("RUN", &self.run);
        let outcome = Running::start(&mut self.shell(&command)).finish().await;
        let printed = outcome.stdout;
        assert_eq!(outcome.code, Some(0), "`{command}` failed:\n{printed}");
        let mut lines = printed.lines();
        for pattern in shows.iter().map(|line| line.replace("RUN", &self.run)) {
            let found = lines.any(|line| matches(&pattern, line));
            assert!(found, "`{command}` did not show {pattern:?}:\n{printed}");
        }
        self.let_runs_settle().await;
    }

    /// A person types slowly enough for each run to have ended or asked for approval.
    async fn let_runs_settle(&mut self) {
        let is_busy = |run: &Value| run["status"] == "queued" || run["status"] == "running";
        let settled = |reply: &Value| !reply["runs"].as_array().unwrap().iter().any(is_busy);
        let reply = self.home.until(&["runs"], settled).await;
        self.run = text(&reply["runs"][0]["run_id"])[..8].to_owned();
    }

    fn configure(&self, settings: &str) {
        let existing = fs::read_to_string(self.home.dir().join("config.toml")).unwrap();
        self.home.configure(existing + settings);
    }
}

#[tokio::test]
async fn the_tutorials_commands_show_what_it_says() {
    const ADVICE: &str = "Start with the tax return, which is due on Friday.";
    let (model, sink) = (ModelServer::start().await, Sink::start().await);
    let read = Answer::call("rota__read_file", json!({"path": "todo.txt"}));
    let write = json!({"path": "today.txt", "content": "File the tax return\n"});
    model.script([read.clone(), Answer::text(ADVICE), read, Answer::text(ADVICE)]);
    model.script([Answer::call("rota__write_file", write), Answer::text("Written.")]);

    let mut terminal = Terminal::open();
    for step in steps() {
        match step {
            Step::Configure(toml) => terminal.configure(&toml.replace(CHANNEL_URL, &sink.url())),
            Step::Type { command: EXPORT_KEY, .. } => {
                terminal.home.set_env("OPENAI_BASE_URL", &model.base_url());
            }
            Step::Type { command, shows } => match command.strip_prefix("cd ") {
                Some(folder) => terminal.folder.push(folder),
                None => terminal.check(command, &shows).await,
            },
        }
    }

    assert!(model.received()[1].text.contains("File the tax return by Friday"));
    let sent = sink.wait_for(4).await;
    let mut kinds: Vec<_> = sent.iter().map(|request| text(&request.body["type"])).collect();
    kinds.sort_unstable();
    assert_eq!(kinds, ["channel.test", "run.finished", "run.finished", "run.waiting"]);
    assert!(sent.iter().any(|request| request.body["text"] == ADVICE));
}

#[test]
fn an_ellipsis_is_the_only_wildcard() {
    for (pattern, line, expected) in [
        ("Added a (…)", "Added a (7k2m)", true),
        ("… a … b", "x · a y a z b", true),
        ("Added a (…)", "Added b (7k2m)", false),
        ("Added a (…)", "Added a (7k2m) twice", false),
        ("Open tasks: 2", "Open tasks: 20", false),
    ] {
        assert_eq!(matches(pattern, line), expected, "{pattern:?} against {line:?}");
    }
}
