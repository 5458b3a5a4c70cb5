//! A stream's bytes as text, up to a bound.

use rota_core::text;

/// Turns chunks of bytes into whole characters, and cuts the stream with a notice.
pub(crate) struct Decoder {
    limit: usize,
    /// `None` once the stream has been cut.
    room: Option<usize>,
    /// The start of a character whose end is in the next chunk.
    partial: Vec<u8>,
}

impl Decoder {
    pub fn new(limit: usize) -> Self {
        Self { limit, room: Some(limit), partial: Vec::new() }
    }

    /// The text that `chunk` completes. An empty chunk is the end of the stream.
    pub fn push(&mut self, chunk: &[u8]) -> String {
        let Some(room) = self.room else { return String::new() };
        let mut bytes = std::mem::take(&mut self.partial);
        bytes.extend_from_slice(chunk);
        if !chunk.is_empty() {
            self.partial = bytes.split_off(whole_characters(&bytes));
        }
        let text = String::from_utf8_lossy(&bytes);
        self.room = room.checked_sub(text.len());
        match self.room {
            Some(_) => text.into_owned(),
            None => format!("{}\n[output cut at {} bytes]\n", text::head(&text, room), self.limit),
        }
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
        let mut decoder = Decoder::new(limit);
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
}
