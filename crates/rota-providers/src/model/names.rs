//! Names that a provider accepts, for names that it would not.

use std::collections::HashSet;

use sha2::{Digest as _, Sha256};

const DIGEST_DIGITS: usize = 8;

/// What one kind of name may be made of.
#[derive(Clone, Copy)]
pub(super) struct NameRules {
    max_length: usize,
    /// Allowed besides ASCII letters and digits. It includes `_`, unless it is empty, and a name
    /// must then have the greatest length.
    punctuation: &'static str,
}

impl NameRules {
    pub(super) const TOOL: Self = Self { max_length: 64, punctuation: "_-" };
    pub(super) const ANTHROPIC_PARAMETER: Self = Self { max_length: 64, punctuation: "_-." };
    pub(super) const ANTHROPIC_CALL_ID: Self = Self { max_length: 64, punctuation: "_-" };
    /// Some open models write ids like `functions.read:0`, and do worse without them.
    pub(super) const CHAT_CALL_ID: Self = Self { max_length: 40, punctuation: "_-.:" };
    pub(super) const MISTRAL_CALL_ID: Self = Self { max_length: 9, punctuation: "" };
    pub(super) const RESPONSES_CALL_ID: Self = Self { max_length: 64, punctuation: "_-.:" };
    const CACHE_KEY: Self = Self { max_length: 64, punctuation: "_-.:/" };

    /// `name` itself if it is allowed and not `taken`; or else what can be kept of it, with a
    /// digest. The result depends on other names only if they clash, so prompt caches survive.
    pub(super) fn conform_among(self, name: &str, taken: &HashSet<String>) -> String {
        if self.allows(name) && !taken.contains(name) {
            return name.into();
        }
        let kept = name.chars().map(|c| if self.allows_char(c) { c } else { '_' });
        let stem: String = kept.take(self.max_length - DIGEST_DIGITS - 1).collect();
        let mut digest = Sha256::digest(name);
        loop {
            let conformed = match self.punctuation {
                "" => hex(&digest)[..self.max_length].to_owned(),
                _ => format!("{stem}_{}", hex(&digest[..DIGEST_DIGITS / 2])),
            };
            if !taken.contains(&conformed) {
                return conformed;
            }
            digest = Sha256::digest(digest);
        }
    }

    pub(super) fn conform(self, name: &str) -> String {
        self.conform_among(name, &HashSet::new())
    }

    fn allows(self, name: &str) -> bool {
        let min_length = if self.punctuation.is_empty() { self.max_length } else { 1 };
        (min_length..=self.max_length).contains(&name.len())
            && name.chars().all(|c| self.allows_char(c))
    }

    fn allows_char(self, c: char) -> bool {
        c.is_ascii_alphanumeric() || self.punctuation.contains(c)
    }
}

/// Those of a set of names that had to change, each with its spelling on the wire.
#[derive(Default)]
pub(super) struct Renames(Vec<(String, String)>);

impl Renames {
    pub(super) fn new<'a>(rules: NameRules, names: impl Iterator<Item = &'a str>) -> Self {
        let (allowed, mut others): (Vec<_>, Vec<_>) = names.partition(|name| rules.allows(name));
        let mut taken: HashSet<String> = allowed.into_iter().map(Into::into).collect();
        others.sort_unstable();
        let renames = others.into_iter().map(|name| {
            let wire = rules.conform_among(name, &taken);
            taken.insert(wire.clone());
            (name.to_owned(), wire)
        });
        Self(renames.collect())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn to_wire<'a>(&'a self, name: &'a str) -> &'a str {
        self.0.iter().find(|(own, _)| own == name).map_or(name, |(_, wire)| wire)
    }

    pub(super) fn to_own<'a>(&'a self, name: &'a str) -> &'a str {
        self.0.iter().find(|(_, wire)| wire == name).map_or(name, |(own, _)| own)
    }
}

pub(super) fn cache_key(key: &str) -> Option<String> {
    (!key.is_empty()).then(|| NameRules::CACHE_KEY.conform(key))
}

pub(super) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn awkward_names_become_distinct_allowed_names_and_come_back() {
        let long = "x".repeat(70);
        let (long_a, long_b) = (format!("{long}a"), format!("{long}b"));
        let clash = NameRules::TOOL.conform("s__a.b");
        let names = ["s__a_b", "s__a.b", "s__a/b", &clash, "s__读", "s__写", &long_a, &long_b, ""];
        let renames = Renames::new(NameRules::TOOL, names.into_iter());
        let reversed = Renames::new(NameRules::TOOL, names.into_iter().rev());
        for name in names {
            let wire = renames.to_wire(name);
            assert!(NameRules::TOOL.allows(wire), "{wire}");
            assert_eq!(renames.to_own(wire), name);
            assert_eq!(reversed.to_wire(name), wire);
        }
        assert_eq!(renames.to_wire("s__a_b"), "s__a_b");
    }
}
