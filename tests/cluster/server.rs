//! A PostgreSQL server of one test's own, which it may restart and give certificates.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

pub struct Server {
    /// Of its database `postgres`, as a superuser.
    pub url: String,
    control: String,
    script: Child,
}

pub fn program(name: &str) -> Command {
    #[expect(clippy::disallowed_methods, reason = "these tests start their counterparts here")]
    Command::new(name)
}

impl Server {
    pub fn start() -> Self {
        Self::with_options(&[])
    }

    /// With the files of `dir` in its data folder.
    pub fn with_files(dir: &Path) -> Self {
        Self::with_options(&["--files", dir.to_str().unwrap()])
    }

    fn with_options(options: &[&str]) -> Self {
        let until_input_ends = r#"echo "$ROTA_TEST_POSTGRES"; echo "$ROTA_TEST_PG_CTL"; cat"#;
        let mut script = program(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/with-postgres"));
        // Channel binding needs the default.
        script.env_remove("POSTGRES_AUTH");
        script.args(options).args(["sh", "-c", until_input_ends]);
        let mut script = script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(script.stdout.take().unwrap()).lines();
        let [url, control] = [(); 2].map(|()| lines.next().unwrap().unwrap());
        Self { url, control, script }
    }

    /// `127.0.0.1:PORT`
    pub fn address(&self) -> &str {
        self.url.rsplit_once('@').unwrap().1.split_once('/').unwrap().0
    }

    pub fn pg_ctl(&self, args: &[&str]) {
        assert!(program(&self.control).args(args).status().unwrap().success());
    }
}

impl Drop for Server {
    /// Waiting closes the script's input.
    fn drop(&mut self) {
        _ = self.script.wait();
    }
}
