//! A stream's bytes as text, up to a bound.

use rota_core::base::text;
use rota_core::ports::cut_notice;

/// Turns chunks of bytes into whole characters, and cuts the stream with a notice.
pub(crate) struct Decoder {
    limit: usize,
    /// `None` once the stream has been cut.
    room: Option<usize>,
    /// The start of a character whose end is in the next chunk.
    partial: Vec<u8>,
    /// The last of what came after the cut, up to `end_bytes`, which is given when the stream ends.
    end: String,
    end_bytes: usize,
}

impl Decoder {
    pub fn new(limit: usize, end_bytes: usize) -> Self {
        Self { limit, room: Some(limit), partial: Vec::new(), end: String::new(), end_bytes }
    }

    /// The text that `chunk` completes. An empty chunk is the end of the stream.
    pub fn push(&mut self, chunk: &[u8]) -> String {
        let mut bytes = std::mem::take(&mut self.partial);
        bytes.extend_from_slice(chunk);
        if !chunk.is_empty() {
            self.partial = bytes.split_off(whole_characters(&bytes));
        }
        let text = String::from_utf8_lossy(&bytes);
        let (given, over) = text.split_at(text::head(&text, self.room.unwrap_or(0)).len());
        let mut given = given.to_owned();
        if let Some(room) = self.room {
            self.room = room.checked_sub(text.len());
            if self.room.is_none() {
                given += &cut_notice(self.limit);
            }
        }
        self.end += over;
        self.end = text::tail(&self.end, self.end_bytes).to_owned();
        if chunk.is_empty() {
            // Whole lines only: the end of a secret would not be masked.
            given += self.end.split_once('\n').map_or("", |(_, lines)| lines);
        }
        given
    }
}

/// The length of `bytes` without a last character that more bytes could complete.
pub(crate) fn whole_characters(bytes: &[u8]) -> usize {
    let last = bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    let unfinished = str::from_utf8(last).is_err_and(|error| error.error_len().is_none());
    bytes.len() - if unfinished { last.len() } else { 0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(bytes: &[u8], chunk: usize, limit: usize) -> String {
        let mut decoder = Decoder::new(limit, 8);
        bytes.chunks(chunk).chain([&[][..]]).map(|chunk| decoder.push(chunk)).collect()
    }

    #[test]
    fn text_does_not_depend_on_where_chunks_end() {
        let bytes = ["aé€😀".as_bytes(), b"\xff\xe2\x82z\xf0\x9f"].concat();
        for chunk in 1..=bytes.len() {
            assert_eq!(decode(&bytes, chunk, 99), String::from_utf8_lossy(&bytes));
        }
    }

    #[test]
    fn only_a_stream_over_its_limit_gets_a_notice_and_only_one() {
        for chunk in 1..=6 {
            assert_eq!(decode("abé".as_bytes(), chunk, 4), "abé");
            assert_eq!(decode("abécd".as_bytes(), chunk, 3), "ab\n[output cut at 3 bytes]\n");
        }
    }

    #[test]
    fn the_last_whole_lines_follow_the_notice() {
        for chunk in 1..=20 {
            let said = decode("one\ntwo\nthree\nfür\n".as_bytes(), chunk, 3);
            assert_eq!(said, "one\n[output cut at 3 bytes]\nfür\n");
        }
    }
}
