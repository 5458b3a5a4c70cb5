//! A service's own words about a refusal, made fit for the owner to read.

use rota_core::base::text::abridged;
use rota_core::settings::mask::Secrets;

const MAX_QUOTED_BYTES: usize = 400;

/// `message`, and then what the service `said`: masked, cut and on one line.
///
/// A service may repeat what it was sent, so `credentials` are all that it was sent or may know.
pub(crate) fn explained(message: String, said: &str, credentials: &[String]) -> String {
    // It may repeat only a part, such as the token at the end of an address.
    let parts = credentials.iter().flat_map(|it| it.split(|c: char| !c.is_alphanumeric()));
    let mut said = said.trim().to_owned();
    Secrets::new(parts.map(String::from).chain(credentials.iter().cloned())).mask(&mut said);
    let said = abridged(&said, MAX_QUOTED_BYTES);
    let words = said.split(|c: char| c.is_whitespace() || c.is_control());
    match Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ") {
        said if said.is_empty() => message,
        said => format!("{message} (\"{said}\")"),
    }
}

/// The innermost cause of an error, which for a connection holds no address.
pub(crate) fn root_cause(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(error.source(), |cause| cause.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_explanation_is_masked_before_it_is_cut_and_stays_on_one_line() {
        let credentials = ["/hooks/T0/abcdef123456".to_owned()];
        let quoted = |said: &str| explained("no".into(), said, &credentials);
        assert_eq!(quoted(" \n"), "no");
        assert_eq!(quoted("bad\r\n\x1b key abcdef123456"), "no (\"bad key [secret]\")");
        let long = quoted(&format!("{} abcdef123456 {}", "x".repeat(391), "é".repeat(999)));
        assert!(long.ends_with("x [secret]…\")"), "{long}");
    }
}
