//! A file that a person wrote, as text.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use rota_api::Result;

use crate::home::cannot;

/// A file's text, as [`read_from`] gives it. A file that does not exist is empty.
pub fn read_text(path: &Path) -> Result<String> {
    match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        file => file.and_then(|file| read_from(file, 4)).map_err(cannot("read", path)),
    }
}

/// Text from UTF-8, or from UTF-16 with a byte-order mark, and with `\n` for `\r\n`.
pub fn read_from(input: impl Read, max_mib: u64) -> io::Result<String> {
    let (mut bytes, max_bytes) = (Vec::new(), max_mib << 20);
    if input.take(max_bytes + 1).read_to_end(&mut bytes)? as u64 > max_bytes {
        return Err(io::Error::other(format!("it is larger than {max_mib} MiB")));
    }
    decode(&bytes).map_err(|line| {
        io::Error::other(format!("line {line} is not Unicode text; save it as UTF-8"))
    })
}

/// The error is the first line that is not text.
fn decode(bytes: &[u8]) -> Result<String, usize> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    match text.find(|c| c == '\0' || is_malformed && c == char::REPLACEMENT_CHARACTER) {
        Some(at) => Err(1 + text[..at].matches('\n').count()),
        None => Ok(text.replace("\r\n", "\n")),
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
