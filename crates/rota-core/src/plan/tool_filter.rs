use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use crate::conversation::builtin::{Builtin, OWN_SERVER};

/// What stands between a server's name and its tool's.
pub const TOOL_SEPARATOR: &str = "__";

/// Which tools a plan's runs are offered: globs over `server__tool`, where `!` excludes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ToolFilter(Vec<String>);

impl Default for ToolFilter {
    fn default() -> Self {
        Self(vec!["*".into()])
    }
}

pub fn glob_matches(glob: &str, name: &str) -> bool {
    glob == "*" || WildMatch::new(glob).matches(name)
}

impl ToolFilter {
    /// A list of exclusions alone is taken from the default.
    pub fn new(mut globs: Vec<String>) -> Self {
        if !globs.is_empty() && globs.iter().all(|glob| glob.starts_with('!')) {
            globs.insert(0, "*".into());
        }
        Self(globs)
    }

    pub fn globs(&self) -> &[String] {
        &self.0
    }

    pub fn included(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str).filter(|glob| !glob.starts_with('!'))
    }

    fn excluded(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|glob| glob.strip_prefix('!'))
    }

    pub fn allows(&self, tool: &str) -> bool {
        let included = match tool.parse() {
            Ok(Builtin::Finish | Builtin::Remember) => true,
            // Scheduling is never granted by a wildcard.
            Ok(Builtin::CronManage) => self.included().any(|glob| glob == tool),
            _ => self.included().any(|glob| glob_matches(glob, tool)),
        };
        included && !self.excluded().any(|glob| glob_matches(glob, tool))
    }

    /// Whether any tool of `server` could pass.
    pub fn reaches(&self, server: &str) -> bool {
        let all = format!("{server}{TOOL_SEPARATOR}*");
        let reaches = |glob: &str| match glob.split_once(TOOL_SEPARATOR) {
            Some((servers, _)) => glob_matches(servers, server),
            None => may_overlap(glob, &all),
        };
        self.included().any(reaches) && !self.excluded().any(|glob| glob_covers(glob, &all))
    }

    /// The servers that are named outright, so that a run must not go on without them.
    pub fn required(&self) -> impl Iterator<Item = &str> {
        self.included().filter_map(named_server).filter(|server| *server != OWN_SERVER)
    }

    /// Whether every tool that `other` allows is certainly allowed here.
    pub fn covers(&self, other: &Self) -> bool {
        let scheduling = Builtin::CronManage.as_str();
        let covered = |glob: &str| {
            let still_excluded = |own: &str| {
                !may_overlap(own, glob) || other.excluded().any(|theirs| glob_covers(theirs, own))
            };
            matches!(glob.parse(), Ok(Builtin::Finish | Builtin::Remember))
                || self.included().any(|own| glob_covers(own, glob))
                    && self.excluded().all(still_excluded)
        };
        other.included().all(covered) && (self.allows(scheduling) || !other.allows(scheduling))
    }

    /// What a plan inherits from the run that makes it: the same tools, less scheduling.
    pub fn without_scheduling(&self) -> Self {
        let kept = self.0.iter().filter(|glob| *glob != Builtin::CronManage.as_str());
        Self(kept.cloned().collect())
    }
}

/// The server that a glob names without a wildcard.
pub fn named_server(glob: &str) -> Option<&str> {
    let (server, _) = glob.split_once(TOOL_SEPARATOR)?;
    Some(server).filter(|server| !server.contains(['*', '?']))
}

/// Whether `wide` matches all that `narrow` does. A `?` would match the other's `*` as one letter.
fn glob_covers(wide: &str, narrow: &str) -> bool {
    wide == narrow || glob_matches(wide, narrow) && !(wide.contains('?') && narrow.contains('*'))
}

/// False only if no name can match both.
fn may_overlap(a: &str, b: &str) -> bool {
    match (a.find(['*', '?']), b.find(['*', '?'])) {
        (None, _) => glob_matches(b, a),
        (_, None) => glob_matches(a, b),
        (Some(in_a), Some(in_b)) => a.starts_with(&b[..in_b]) || b.starts_with(&a[..in_a]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filter(globs: &str) -> ToolFilter {
        ToolFilter::new(globs.split_whitespace().map(String::from).collect())
    }

    #[test]
    fn globs_choose_tools() {
        for (globs, tool, allowed) in [
            ("*", "files__write", true),
            ("*", "rota__cron_manage", false),
            ("rota__*", "rota__cron_manage", false),
            ("rota__cron_manage", "rota__cron_manage", true),
            ("", "files__read", false),
            ("", "rota__finish", true),
            ("!rota__finish", "rota__finish", false),
            ("!files__write", "files__read", true),
            ("files__* !files__write", "files__write", false),
        ] {
            assert_eq!(filter(globs).allows(tool), allowed, "{globs:?} and {tool}");
        }
    }

    #[test]
    fn a_run_waits_only_for_servers_that_it_could_use() {
        for (globs, reaches, requires) in [
            ("*", true, false),
            ("files__read", true, true),
            ("*__read", true, false),
            ("git__*", false, false),
            ("git*", false, false),
            ("!files__*", false, false),
            ("!files__write", true, false),
        ] {
            let filter = filter(globs);
            assert_eq!(filter.reaches("files"), reaches, "{globs}");
            assert_eq!(filter.required().any(|server| server == "files"), requires, "{globs}");
        }
    }

    #[test]
    fn a_filter_covers_only_its_subsets() {
        for (wide, narrow, covers) in [
            ("*", "files__*", true),
            ("files__*", "*", false),
            ("files__*", "files__read rota__finish", true),
            ("files__????", "files__*", false),
            ("files__?", "files__*", false),
            ("files__* !files__write", "files__*", false),
            ("files__* !files__write", "files__read", true),
            ("files__* !files__write", "files__* !files__w*", true),
            ("!git__*", "files__*", true),
            ("*", "rota__cron_manage", false),
            ("files__read", "", true),
        ] {
            assert_eq!(filter(wide).covers(&filter(narrow)), covers, "{wide:?} over {narrow:?}");
        }
    }
}
