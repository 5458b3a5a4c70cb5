//! A settings or plan file, and the line of each fault in it.

use std::fmt::Display;
use std::path::PathBuf;

use rota_api::{Code, Error, Result};
use toml::de::{DeTable, DeValue};

/// Characters that pass for TOML's own, and what to say of them.
const LOOKALIKES: [(&str, &str); 3] = [
    ("“”„‟‘’‚«»″′´", "it has curly quotes; retype them as straight ones (\")"),
    (
        "\u{a0}\u{2007}\u{2009}\u{200b}\u{200e}\u{200f}\u{202f}\u{2060}\u{3000}\u{feff}",
        "it has a no-break or invisible space; retype the line",
    ),
    ("＝＂＇［］｛｝，＃", "it has full-width punctuation; retype that in ASCII"),
];

pub struct Source {
    pub path: PathBuf,
    pub text: String,
}

impl Source {
    pub fn parse(&self) -> Result<DeValue<'_>> {
        let table = DeTable::parse(&self.text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            // The error's `Display` would quote the line, which may hold a credential.
            let message = error.message();
            self.fault(offset, self.likely_mistake(offset, message).unwrap_or(message))
        })?;
        Ok(DeValue::Table(table.into_inner()))
    }

    /// The usual mistake behind a syntax error, which the parser's words would not point to.
    fn likely_mistake(&self, offset: usize, parser_message: &str) -> Option<&'static str> {
        let line = self.text.lines().nth(self.line_of(offset) - 1)?;
        if parser_message.contains("escape") || parser_message.contains("unicode") {
            return Some("a backslash starts an escape within \"…\"; use '…', or write \\\\");
        }
        if line.starts_with("```") {
            return Some("it has a Markdown fence; remove the lines with ```");
        }
        if line.contains('\r') {
            return Some("its lines end in CR alone; save it with LF or CRLF");
        }
        if parser_message.contains("duplicate") {
            return None;
        }
        let lookalike = LOOKALIKES.iter().find(|(signs, _)| line.contains(|c| signs.contains(c)));
        let is_yaml = line.split_once(':').is_some_and(|(key, _)| !key.contains(['=', '"', '\'']));
        lookalike.map(|(_, advice)| *advice).or(is_yaml.then_some("TOML writes key = value"))
    }

    pub fn fault(&self, offset: usize, message: impl Display) -> Error {
        let (path, line) = (self.path.display(), self.line_of(offset));
        Error::new(Code::InvalidRequest, format!("{path}, line {line}: {message}"))
    }

    pub(super) fn line_of(&self, offset: usize) -> usize {
        1 + self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
    }
}
