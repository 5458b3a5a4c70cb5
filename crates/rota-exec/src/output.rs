//! A stream's bytes as text, up to a bound.

use rota_core::base::text;
use rota_core::ports::cut_notice;

/// Turns chunks of bytes into whole characters, and cuts the stream with a notice.
pub(crate) struct Decoder {
    limit: usize,
    /// `None` once the stream has been cut.
    room: Option<usize>,
    utf8: encoding_rs::Decoder,
    /// The last of what came after the cut, up to `end_bytes`, which is given when the stream ends.
    end: String,
    end_bytes: usize,
}

impl Decoder {
    pub fn new(limit: usize, end_bytes: usize) -> Self {
        let utf8 = encoding_rs::UTF_8.new_decoder_without_bom_handling();
        Self { limit, room: Some(limit), utf8, end: String::new(), end_bytes }
    }

    /// The text that `chunk` completes. An empty chunk is the end of the stream.
    pub fn push(&mut self, chunk: &[u8]) -> String {
        // Any byte, and a character left unfinished before, can become a replacement of three bytes.
        let mut text = String::with_capacity(3 * (chunk.len() + 3));
        _ = self.utf8.decode_to_string(chunk, &mut text, chunk.is_empty());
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
