//! Who the user is to git. A job cannot commit without that, and the rest of the user's settings
//! may hold credentials or name programs that are out of its reach.

use std::fs;
use std::path::Path;

/// In the order in which git reads them.
pub(super) const USER_SETTINGS: [&str; 2] = [".config/git/config", ".gitconfig"];

/// Settings with the user's name and address alone, if they have set either.
pub(crate) fn git_identity(user_home: &Path) -> Option<String> {
    let files = USER_SETTINGS.iter().map(|name| user_home.join(name)).filter(|path| path.is_file());
    let texts = files.filter_map(|path| fs::read_to_string(path).ok());
    let lines: String = texts.map(|text| identity_lines(&text)).collect();
    (!lines.is_empty()).then(|| format!("[user]\n{lines}"))
}

/// They are copied as written, which leaves quotes and comments for git to read.
fn identity_lines(settings: &str) -> String {
    let (mut lines, mut is_in_user) = (String::new(), false);
    for mut line in settings.lines().map(str::trim) {
        if let Some((section, rest)) = line.strip_prefix('[').and_then(|it| it.split_once(']')) {
            (is_in_user, line) = (section.eq_ignore_ascii_case("user"), rest.trim());
        }
        let key = line.split_once('=').map(|(key, _)| key.trim().to_ascii_lowercase());
        if is_in_user && matches!(key.as_deref(), Some("name" | "email")) && !line.ends_with('\\') {
            lines.extend([line, "\n"]);
        }
    }
    lines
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
}
