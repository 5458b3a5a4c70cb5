//! Which variables a daemon is given, and how they differ from a later command's.

use std::collections::{BTreeMap, BTreeSet};

use rota_api::ops::VariableDigests;
use rota_config::KEY_VARIABLES;
use rota_config::host::Host;
use rota_core::base::digest;
use rota_core::base::text::head;

/// The whole environment of a detached daemon. It outlives the shell or agent that starts it, so
/// it gets nothing that it was not meant to have.
pub fn for_detached(host: &Host, configured: &BTreeSet<String>) -> BTreeMap<String, String> {
    let mut env = host.env.clone();
    env.retain(|name, _| {
        ["HOME", "PATH", "LANG", "LANGUAGE", "TZ"].contains(&name.as_str())
            || name.starts_with("LC_")
            || KEY_VARIABLES.contains(&name.as_str())
            || configured.contains(name)
    });
    env.insert("ROTA_HOME".into(), host.home.dir().display().to_string());
    env
}

/// How a command's variables differ from the daemon's.
#[derive(Debug, Default, PartialEq)]
pub struct Difference {
    /// Set for the command alone.
    pub added: Vec<String>,
    pub changed: Vec<String>,
    /// Set for the daemon alone.
    pub lost: Vec<String>,
}

pub fn digests(host: &Host, names: BTreeSet<String>) -> VariableDigests {
    names.into_iter().map(|name| (name.clone(), fingerprint(host, &name))).collect()
}

pub fn compare(daemons: &VariableDigests, host: &Host) -> Difference {
    let mut difference = Difference::default();
    // A daemon lists the variables for proxies and certificates only where it has them.
    let mut daemons = daemons.clone();
    rota_exec::network_variables().for_each(|name| _ = daemons.entry(name.into()).or_default());
    for (name, theirs) in &daemons {
        match (theirs, &fingerprint(host, name)) {
            (theirs, ours) if theirs == ours => {}
            (None, _) => difference.added.push(name.clone()),
            (_, None) => difference.lost.push(name.clone()),
            _ => difference.changed.push(name.clone()),
        }
    }
    difference
}

impl Difference {
    /// Whether a daemon started from here would have all that the present one has, and more.
    pub fn only_adds(&self) -> bool {
        !self.added.is_empty() && self.changed.is_empty() && self.lost.is_empty()
    }

    /// What to tell someone whose variables the daemon does not have.
    pub fn advice(&self, renewal: &str) -> Option<String> {
        let names = [self.added.as_slice(), &self.changed].concat().join(", ");
        let remedy = match self.lost.join(", ").as_str() {
            "" => format!("{renewal} to pass it on"),
            lost => format!("to pass it on, export {lost} too and {renewal}"),
        };
        (!names.is_empty())
            .then(|| format!("the daemon was started without your value of {names}; {remedy}"))
    }
}

/// Too short to identify the value, and long enough to show nearly every change.
fn fingerprint(host: &Host, name: &str) -> Option<String> {
    host.variable(name).map(|value| head(&digest::of_text(value), 4).to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host(env: &[(&str, &str)]) -> Host {
        let env = env.iter().map(|(name, value)| (name.to_string(), value.to_string()));
        Host::new(env.collect(), Some("/nowhere".into())).unwrap()
    }

    #[test]
    fn a_detached_daemon_gets_only_what_it_is_meant_to_have() {
        let names = ["AWS_SECRET", "HOME", "LC_ALL", "NAMED", "OPENAI_API_KEY", "SSH_AUTH_SOCK"];
        let env = for_detached(&host(&names.map(|name| (name, "x"))), &["NAMED".into()].into());
        let given: Vec<_> = env.keys().collect();
        assert_eq!(given, ["HOME", "LC_ALL", "NAMED", "OPENAI_API_KEY", "ROTA_HOME"]);
    }

    #[test]
    fn a_restart_is_safe_only_when_it_loses_nothing() {
        let daemon = digests(&host(&[("A", "1")]), ["A".into(), "B".into()].into());
        assert!(compare(&daemon, &host(&[("A", "1"), ("B", "2")])).only_adds());
        assert!(!compare(&daemon, &host(&[("A", "9"), ("B", "2")])).only_adds());
        let loses = compare(&daemon, &host(&[("B", "2")]));
        assert!(!loses.only_adds());
        assert!(loses.advice("restart").unwrap().contains("of B; to pass it on, export A too"));
        assert_eq!(compare(&daemon, &host(&[("C", "3")])).advice("restart"), None);
    }
}
