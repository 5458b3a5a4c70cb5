//! Every TOML example in the README and the manual is loaded by the real binary.

use std::fs;
use std::path::{Path, PathBuf};

use rota_testkit::home::Home;
use rota_testkit::http::ClosedPort;

/// The text of each `toml` block, and where it is.
fn examples() -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let manual = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages: Vec<PathBuf> =
        manual.filter(|path| path.extension() == Some("md".as_ref())).collect();
    let mut examples = Vec::new();
    for page in pages.into_iter().chain([root.join("README.md")]) {
        let text = fs::read_to_string(&page).unwrap();
        let mut lines = text.lines().map(str::trim).zip(1..);
        while let Some((_, number)) = lines.find(|(line, _)| *line == "```toml") {
            let block = lines.by_ref().map(|(line, _)| line).take_while(|line| *line != "```");
            examples.push((
                block.collect::<Vec<_>>().join("\n"),
                format!("{}:{number}", page.display()),
            ));
        }
    }
    examples
}

/// The rest are examples of `config.toml`.
fn is_plan_file(example: &str) -> bool {
    example.lines().any(|line| line.starts_with("instructions"))
}

async fn expect_sound(home: &Home, command: &[&str], place: &str) {
    let outcome = home.run(command).await;
    assert_eq!(outcome.code, Some(0), "{place}: {}", outcome.stderr);
}

#[tokio::test]
async fn every_example_of_the_configuration_loads() {
    let mut examples = examples();
    examples.retain(|(example, _)| !is_plan_file(example));
    assert!(examples.len() > 5);
    let home = crate::home();
    for (example, place) in examples {
        home.configure(example);
        // With no daemon this reads the file and connects to nothing.
        expect_sound(&home, &["reload"], &place).await;
    }
}

#[tokio::test]
async fn every_example_of_a_plan_file_would_be_applied() {
    let (home, closed) = (crate::home(), ClosedPort::reserve());
    let nowhere = closed.origin();
    home.configure(format!(
        "channels.team = {{ kind = 'webhook', url = '{nowhere}' }}
         projects.shop.dir = '~/src/shop'
         [providers.local]
         kind = 'openai-chat'
         base_url = '{nowhere}'
         models.small = {{ input_usd_per_mtok = 1, output_usd_per_mtok = 1 }}"
    ));
    fs::create_dir_all(home.user_dir().join("src/shop")).unwrap();
    fs::write(home.work_dir().join("digest.md"), "Summarise.").unwrap();
    let mut examples = examples();
    examples.retain(|(example, _)| is_plan_file(example));
    assert!(!examples.is_empty());
    for (example, place) in examples {
        fs::write(home.work_dir().join("example.toml"), example).unwrap();
        expect_sound(&home, &["apply", "example.toml", "--dry-run"], &place).await;
    }
}
