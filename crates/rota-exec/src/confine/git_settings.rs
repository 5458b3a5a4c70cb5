//! What the sandbox needs from git's settings: who the user is, and which files git would run.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::shortage::if_present;

/// In the order in which git reads them.
pub(super) const USER_SETTINGS: [&str; 2] = [".config/git/config", ".gitconfig"];

/// Settings with the user's name and address alone, if they have set either. A job cannot commit
/// without those, and the rest may hold credentials or name programs that are out of its reach.
pub(crate) fn git_identity(user_home: &Path) -> io::Result<Option<String>> {
    let mut lines = String::new();
    for name in USER_SETTINGS {
        lines += &identity_lines(&read(&user_home.join(name))?);
    }
    Ok((!lines.is_empty()).then(|| format!("[user]\n{lines}")))
}

/// They are copied as written, which leaves quotes and comments for git to read.
fn identity_lines(settings: &str) -> String {
    let identity = assignments(settings).filter(|(section, key, line)| {
        section.eq_ignore_ascii_case("user")
            && matches!(key.as_str(), "name" | "email")
            && !line.ends_with('\\')
    });
    identity.flat_map(|(.., line)| [line, "\n"]).collect()
}

/// The hooks and further settings that a file of settings names, for the checkout `top`.
pub(super) fn named_in(file: &Path, top: &Path, home: Option<&Path>) -> io::Result<Vec<PathBuf>> {
    let settings = read(file)?;
    let named = assignments(&settings).filter_map(|(_, key, line)| {
        let folder = match key.as_str() {
            "hookspath" | "fsmonitor" => top,
            "path" => file.parent()?,
            _ => return None,
        };
        let value = unquoted(line.split_once('=')?.1);
        Some(match value.strip_prefix("~/") {
            Some(in_home) => home?.join(in_home),
            None => folder.join(value),
        })
    });
    Ok(named.collect())
}

fn read(file: &Path) -> io::Result<String> {
    let bytes = if file.is_file() { if_present(fs::read(file))? } else { None };
    Ok(encoding_rs::UTF_8.decode_with_bom_removal(&bytes.unwrap_or_default()).0.into_owned())
}

/// The section, the key in lower case, and the text of each `key = value`.
fn assignments(settings: &str) -> impl Iterator<Item = (&str, String, &str)> {
    let mut section = "";
    settings.lines().map(str::trim).filter_map(move |mut line| {
        if let Some((name, rest)) = line.strip_prefix('[').and_then(|it| it.split_once(']')) {
            (section, line) = (name, rest.trim());
        }
        Some((section, line.split_once('=')?.0.trim().to_ascii_lowercase(), line))
    })
}

/// A value without its quotes, and without a comment after it.
fn unquoted(value: &str) -> String {
    let mut is_quoted = false;
    let comment = value.find(|c| {
        is_quoted ^= c == '"';
        !is_quoted && matches!(c, '#' | ';')
    });
    value[..comment.unwrap_or(value.len())].trim().replace('"', "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_users_name_and_address_are_taken() {
        for (settings, taken) in [
            (
                "[user]\r\n\tname = \"A B\" ; me\r\n\tEmail=a@b\r\n",
                "name = \"A B\" ; me\nEmail=a@b\n",
            ),
            ("[User] name = A\nsigningkey = K\n# email = a@b", "name = A\n"),
            ("[user]\n[github]\nname = A\n[user \"work\"]\nemail = a@b", ""),
            ("[user]\nname = A \\\nB", ""),
        ] {
            assert_eq!(identity_lines(settings), taken, "{settings}");
        }
    }

    #[test]
    fn a_byte_order_mark_or_a_stray_byte_does_not_hide_the_identity() {
        let home = tempfile::tempdir().unwrap();
        fs::write(
            home.path().join(".gitconfig"),
            b"\xef\xbb\xbf[user]\r\n# f\xfcr\r\nname = A\r\n",
        )
        .unwrap();
        assert_eq!(git_identity(home.path()).unwrap().unwrap(), "[user]\nname = A\n");
    }

    #[test]
    fn hooks_are_found_however_their_line_is_written() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for (settings, hooks) in [
            ("[core]\n\thooksPath = hooks", "/top/hooks"),
            ("[core] hooksPath = hooks", "/top/hooks"),
            ("[core]\nhooksPath = hooks # shared", "/top/hooks"),
            ("[core]\nhooksPath = \"my #hooks\" ; shared", "/top/my #hooks"),
            ("[core]\nhooksPath = ~/work/hooks", "/home/work/hooks"),
        ] {
            fs::write(&file, settings).unwrap();
            let named = named_in(file.path(), "/top".as_ref(), Some("/home".as_ref())).unwrap();
            assert_eq!(named, [Path::new(hooks)], "{settings}");
        }
    }
}
