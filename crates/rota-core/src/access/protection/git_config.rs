//! Which edits of a repository's settings a job may make.
//!
//! Dozens of git's settings name a program, so only a short list is open: what `git init`,
//! `git clone` and tracking a branch write. A line counts only in the plain form that git itself
//! writes, and every other line must stay exactly as it was.

use std::path::{Component, Path};

const OPEN_KEYS: &[(&str, &[&str])] = &[
    ("branch", &["merge", "rebase"]),
    (
        "core",
        &[
            "autocrlf",
            "bare",
            "filemode",
            "ignorecase",
            "logallrefupdates",
            "precomposeunicode",
            "repositoryformatversion",
            "sparsecheckout",
            "symlinks",
        ],
    ),
    ("extensions", &["objectformat", "refstorage"]),
    ("pull", &["ff", "rebase"]),
    ("remote", &["fetch", "mirror", "partialclonefilter", "promisor", "tagopt"]),
    ("user", &["email", "name"]),
];

/// Whether replacing the settings `old` by `new` gives git nothing new to run, and leaves each
/// remote where it was. `is_writable` says whether the job could put hooks at a local path.
pub fn is_harmless_edit(old: &str, new: &str, is_writable: impl Fn(&Path) -> bool) -> bool {
    // A continued line would change the meaning of the one that follows it.
    if new.lines().any(|line| line.trim_end().ends_with('\\')) {
        return false;
    }
    let (old, new): (Vec<_>, Vec<_>) = (lines(old).collect(), lines(new).collect());
    let has_remote = |lines: &[Line<'_>], name: &str| lines.iter().any(|line| line.is_url_of(name));
    let is_open = |line: &Line<'_>| match (line.section, line.setting()) {
        (Some(("branch", _)), Some(("remote", name))) => {
            name == "." || has_remote(&new, name) || has_remote(&old, name)
        }
        (Some(("remote", name)), Some(("url", url))) => {
            !has_remote(&old, name) && is_plain_url(url, &is_writable)
        }
        (Some((section, _)), Some((key, _))) => OPEN_KEYS.iter().any(|(open, keys)| {
            *open == section && keys.iter().any(|open| open.eq_ignore_ascii_case(key))
        }),
        _ => false,
    };
    old.iter().filter(|line| !is_open(line)).eq(new.iter().filter(|line| !is_open(line)))
}

#[derive(PartialEq)]
struct Line<'a> {
    /// The section and subsection, unless their heading is not in the plain form.
    section: Option<(&'a str, &'a str)>,
    text: &'a str,
}

impl<'a> Line<'a> {
    fn setting(&self) -> Option<(&'a str, &'a str)> {
        let (key, value) = self.text.split_once(" = ")?;
        // Git quotes a value that would otherwise start a comment.
        match value.strip_prefix('"').and_then(|value| value.strip_suffix('"')) {
            Some(quoted) => is_literal(quoted).then_some((key, quoted)),
            None => (is_literal(value) && !value.contains(['#', ';'])).then_some((key, value)),
        }
    }

    fn is_url_of(&self, remote: &str) -> bool {
        self.section == Some(("remote", remote)) && self.text.starts_with("url")
    }
}

/// Every line but plain headings and empty ones.
fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    let mut section = None;
    text.lines().map(str::trim_ascii).filter(|line| !line.is_empty()).filter_map(move |text| {
        if text.starts_with('[') {
            section = heading(text);
            if section.is_some() {
                return None;
            }
        }
        Some(Line { section, text })
    })
}

fn heading(line: &str) -> Option<(&str, &str)> {
    let inside = line.strip_prefix('[')?.strip_suffix(']')?;
    let (name, subsection) = match inside.split_once(" \"") {
        Some((name, quoted)) => (name, quoted.strip_suffix('"')?),
        None => (inside, ""),
    };
    let is_name = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_lowercase());
    (is_name && is_literal(subsection)).then_some((name, subsection))
}

/// Whether git reads this text as it stands between quotation marks.
fn is_literal(text: &str) -> bool {
    !text.contains(|c: char| c.is_control() || "\"\\".contains(c))
}

/// Any other form starts a helper program, or a push to it would run the job's own hooks.
fn is_plain_url(url: &str, is_writable: impl Fn(&Path) -> bool) -> bool {
    let path = Path::new(url.strip_prefix("file://").unwrap_or(url));
    if path.is_absolute() {
        let is_indirect = path.starts_with("/proc")
            || path.starts_with("/dev")
            || url.contains('%')
            || path.components().any(|step| step == Component::ParentDir);
        return !is_indirect && !is_writable(path);
    }
    match url.split_once(':') {
        _ if url.starts_with('-') || url.contains("::") => false,
        Some((scheme, rest)) if rest.starts_with("//") => {
            ["git", "http", "https", "ssh"].contains(&scheme)
        }
        Some((host, _)) => !host.contains('/'),
        None => false,
    }
}
