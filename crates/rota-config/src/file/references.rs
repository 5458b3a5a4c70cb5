//! `${NAME}` in a setting, as a shell and other programs' settings have it.

/// A piece of a setting's text.
#[derive(Debug, PartialEq)]
pub enum Piece<'a> {
    Text(&'a str),
    Variable { name: &'a str, default: Option<&'a str> },
}

/// Reads `${NAME}`, `${env:NAME}` and `${NAME:-default}`, with `$${` for the characters themselves.
/// Passwords hold `$` too, so `$NAME` counts only in capitals and as a whole word or part of a path.
pub fn split(text: &str) -> Result<Vec<Piece<'_>>, &'static str> {
    let (mut pieces, mut done) = (Vec::new(), 0);
    for (at, _) in text.match_indices('$') {
        if at < done {
            continue;
        }
        let (before, rest) = (&text[..at], &text[at + 1..]);
        let (piece, length) = if rest.starts_with("${") {
            (Piece::Text("${"), 2)
        } else if let Some(braced) = rest.strip_prefix('{') {
            let (inner, _) = braced.split_once('}').ok_or(UNREADABLE)?;
            (in_braces(inner).ok_or(UNREADABLE)?, inner.len() + 2)
        } else if before.is_empty() && rest.starts_with('(') && rest.ends_with(')') {
            return Err(
                "rota runs no command here; store its output with `rota secret set NAME`, \
                        and write secret:NAME",
            );
        } else if let Some(name) = bare_name(before, rest) {
            (Piece::Variable { name, default: None }, name.len())
        } else {
            continue;
        };
        pieces.extend([Piece::Text(&text[done..at]), piece]);
        done = at + 1 + length;
    }
    pieces.push(Piece::Text(&text[done..]));
    Ok(pieces)
}

/// Whether `text` names a variable or a secret.
pub fn has_any(text: &str) -> bool {
    let is_variable = |piece: &Piece| matches!(piece, Piece::Variable { .. });
    text.starts_with("env:")
        || text.starts_with("secret:")
        || split(text).is_ok_and(|pieces| pieces.iter().any(is_variable))
}

const UNREADABLE: &str =
    "write a variable as ${NAME} or ${NAME:-default}, and $${ for the characters ${ themselves";

fn in_braces(inner: &str) -> Option<Piece<'_>> {
    let inner = inner.strip_prefix("env:").filter(|rest| !rest.starts_with('-')).unwrap_or(inner);
    let (name, default) =
        inner.split_once(":-").map_or((inner, None), |(name, default)| (name, Some(default)));
    let is_plain = is_variable_name(name) && default.is_none_or(|default| !default.contains('$'));
    is_plain.then_some(Piece::Variable { name, default })
}

fn bare_name<'a>(before: &str, rest: &'a str) -> Option<&'a str> {
    let name = rest.split(['/', ':']).next()?;
    let starts_a_word = before.is_empty() || before.ends_with([' ', ':', '=', '/']);
    let is_capital = name.starts_with(|c: char| c.is_ascii_uppercase())
        && !name.contains(|c: char| c.is_ascii_lowercase());
    (starts_a_word && is_capital && is_variable_name(name)).then_some(name)
}

pub fn is_variable_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_told_from_other_dollars() {
        for (text, read) in [
            ("${TOKEN}", Some("<TOKEN>")),
            ("Basic ${a}:${env:B}!", Some("Basic <a>:<B>!")),
            ("${PORT:-80}", Some("<PORT|80>")),
            ("/opt/bin:$PATH", Some("/opt/bin:<PATH>")),
            ("$HOME/notes", Some("<HOME>/notes")),
            ("$${TOKEN}", Some("${TOKEN}")),
            ("pa$$WORD $2b$12 $5 $Ecret x$Y $", Some("pa$$WORD $2b$12 $5 $Ecret x$Y $")),
            ("${TOKEN", None),
            ("${input:token}", None),
            ("${{ secrets.TOKEN }}", None),
            ("$(gh auth token)", None),
        ] {
            let shown = |piece| match piece {
                Piece::Text(text) => text.to_owned(),
                Piece::Variable { name, default: None } => format!("<{name}>"),
                Piece::Variable { name, default: Some(default) } => format!("<{name}|{default}>"),
            };
            let pieces = split(text).ok().map(|all| all.into_iter().map(shown).collect::<String>());
            assert_eq!(pieces.as_deref(), read, "{text}");
        }
    }
}
