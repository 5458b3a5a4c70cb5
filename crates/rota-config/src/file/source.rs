//! A settings or plan file as text, however an editor saved it.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rota_api::{Code, Error, Result};
use toml::de::{DeTable, DeValue};

use crate::home::cannot;

const MAX_BYTES: u64 = 4 << 20;

/// Characters that pass for TOML's own, and what to say of them.
const LOOKALIKES: [(&str, &str); 3] = [
    ("“”„‟‘’‚«»″′´", "it has curly quotes; retype them as straight ones (\")"),
    (
        "\u{a0}\u{2007}\u{2009}\u{200b}\u{200e}\u{200f}\u{202f}\u{2060}\u{3000}\u{feff}",
        "it has a no-break or invisible space; retype the line",
    ),
    ("＝＂＇［］｛｝，＃", "it has full-width punctuation; retype that in ASCII"),
];

/// A file's text, from UTF-8, or from UTF-16 with a byte-order mark, and with `\n` for `\r\n`.
/// A file that does not exist is empty.
pub fn read_text(path: &Path) -> Result<String> {
    let read = || {
        let mut bytes = Vec::new();
        match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(String::new()),
            file => file?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?,
        };
        if bytes.len() as u64 > MAX_BYTES {
            return Err(io::Error::other("it is larger than 4 MiB"));
        }
        decode(&bytes).map_err(|line| {
            io::Error::other(format!("line {line} is not Unicode text; save it as UTF-8"))
        })
    };
    read().map_err(cannot("read", path))
}

/// The error is the first line that is not text.
fn decode(bytes: &[u8]) -> Result<String, usize> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    match text.find(|c| c == '\0' || is_malformed && c == char::REPLACEMENT_CHARACTER) {
        Some(at) => Err(1 + text[..at].matches('\n').count()),
        None => Ok(text.replace("\r\n", "\n")),
    }
}

pub struct Source {
    path: PathBuf,
    text: String,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self { path: path.to_owned(), text: read_text(path)? })
    }

    pub fn parse(&self) -> Result<DeValue<'_>> {
        let table = DeTable::parse(&self.text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            // The error's `Display` would quote the line, which may hold a credential.
            self.fault(
                offset,
                self.likely_mistake(offset, error.message()).unwrap_or(error.message()),
            )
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_that_editors_save_reads_the_same() {
        let (plain, marked) = ("a = \"é\"\r\nb = 1\r\n", "\u{feff}a = \"é\"\r\nb = 1\n");
        let little: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [plain.as_bytes(), marked.as_bytes(), &little, &big] {
            assert_eq!(decode(bytes).as_deref(), Ok("a = \"é\"\nb = 1\n"));
        }
    }

    #[test]
    fn other_bytes_are_refused() {
        assert_eq!(decode(b"\na = \"\xe9\""), Err(2));
        assert_eq!(decode(b"\xff\xfea\0b"), Err(1));
        assert_eq!(decode(b"a\0=\0"), Err(1));
        assert_eq!(decode(b"\0a\0="), Err(1));
    }
}
