//! Removing colour codes and other terminal escapes from a program's output.

use anstyle_parse::{Parser, Perform};

/// Takes a stream in chunks, which may end in the middle of an escape.
#[derive(Default)]
pub struct EscapeFilter(Parser);

impl EscapeFilter {
    /// `chunk` less its escapes. Other control characters stay, since output is also the input of
    /// scripts, for which NUL may separate names.
    pub fn filter(&mut self, chunk: &str) -> String {
        let mut kept = Kept(String::with_capacity(chunk.len()));
        for byte in chunk.bytes() {
            // An escape that is never closed must not hide the lines after it.
            if byte == b'\n' {
                self.0 = Parser::default();
            }
            self.0.advance(&mut kept, byte);
        }
        kept.0
    }
}

struct Kept(String);

impl Perform for Kept {
    fn print(&mut self, c: char) {
        self.0.push(c);
    }

    fn execute(&mut self, byte: u8) {
        self.0.extend(byte.is_ascii().then_some(char::from(byte)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_go_and_all_else_stays_wherever_a_chunk_ends() {
        for (written, shown) in [
            ("\x1b[31mFAIL\x1b[0m für 你\x1b(B\x1b[m", "FAIL für 你"),
            ("\x1b]8;;https://a.test\x1b\\link\x1b]8;;\x07 \x1b[2K\x1b[?25lend", "link end"),
            ("\x1b]0;never closed\nnext line", "\nnext line"),
            ("a\0b\tc\r\n\x1f[31m", "a\0b\tc\r\n\x1f[31m"),
        ] {
            for (split, _) in written.char_indices() {
                let mut filter = EscapeFilter::default();
                let kept = filter.filter(&written[..split]) + &filter.filter(&written[split..]);
                assert_eq!(kept, shown);
            }
        }
    }
}
