//! Cutting a response body into events.
//!
//! A body is server-sent events, or one JSON document from a server that does not stream. The
//! first byte tells which, since small servers are careless with `Content-Type`.

use std::mem::take;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Event {
    /// The data of one server-sent event.
    Data(String),
    /// A whole body.
    Document(String),
}

#[derive(Default)]
pub(super) struct EventParser {
    form: Form,
    /// The unfinished line, or the document so far.
    bytes: Vec<u8>,
    data: String,
    after_return: bool,
}

#[derive(Default, PartialEq)]
enum Form {
    #[default]
    Unknown,
    Stream,
    Document,
}

impl EventParser {
    /// The events that `chunk` completes.
    pub(super) fn push(&mut self, chunk: &[u8]) -> Vec<Event> {
        chunk.iter().filter_map(|&byte| self.push_byte(byte)).collect()
    }

    /// The last event, if the body ended without the blank line that should close it.
    pub(super) fn finish(mut self) -> Option<Event> {
        match self.form {
            Form::Document => Some(Event::Document(String::from_utf8_lossy(&self.bytes).into())),
            _ => self.end_line().or_else(|| self.end_line()),
        }
    }

    /// The bytes held for an event that is not yet complete.
    pub(super) fn pending(&self) -> usize {
        self.bytes.len() + self.data.len()
    }

    fn push_byte(&mut self, byte: u8) -> Option<Event> {
        if self.form == Form::Unknown {
            self.form = match byte {
                // White space or a byte order mark.
                b' ' | b'\t' | b'\r' | b'\n' | 0xEF | 0xBB | 0xBF => return None,
                b'{' | b'[' => Form::Document,
                _ => Form::Stream,
            };
        }
        let after_return = std::mem::replace(&mut self.after_return, byte == b'\r');
        match byte {
            b'\n' if after_return => None,
            b'\r' | b'\n' if self.form == Form::Stream => self.end_line(),
            _ => {
                self.bytes.push(byte);
                None
            }
        }
    }

    /// Only `data` lines matter: every API repeats an event's name inside its data.
    fn end_line(&mut self) -> Option<Event> {
        let line = take(&mut self.bytes);
        if let Some(data) = line.strip_prefix(b"data:") {
            self.data.push_str(&String::from_utf8_lossy(data));
            self.data.push('\n');
        }
        if !line.is_empty() {
            return None;
        }
        let data = take(&mut self.data).trim().to_owned();
        (!data.is_empty()).then_some(Event::Data(data))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The events must not depend on where the network cuts the body.
    fn check(body: &str, expected: &[Event]) {
        for size in 1..=body.len() {
            let mut parser = EventParser::default();
            let mut events: Vec<_> =
                body.as_bytes().chunks(size).flat_map(|chunk| parser.push(chunk)).collect();
            events.extend(parser.finish());
            assert_eq!(events, expected, "{body:?} in chunks of {size}");
        }
    }

    fn data(text: &str) -> Event {
        Event::Data(text.into())
    }

    #[test]
    fn every_line_ending_works() {
        for end in ["\n", "\r\n", "\r"] {
            let body = "event: a\ndata: é日\n\ndata:[1,\ndata:2]\n\n".replace('\n', end);
            check(&body, &[data("é日"), data("[1,\n2]")]);
        }
    }

    #[test]
    fn comments_empty_events_and_a_byte_order_mark_are_skipped() {
        check(
            "\u{feff}data: 1\n\n: ping\n\ndata:\n\nid: 7\nnoise\ndata: 2\n\n",
            &[data("1"), data("2")],
        );
    }

    #[test]
    fn the_last_event_needs_no_blank_line() {
        check("data: 1", &[data("1")]);
        check("data: 1\n", &[data("1")]);
    }

    #[test]
    fn any_bytes_give_the_same_events_however_they_are_cut() {
        let pieces: &[&[u8]] =
            &[b"data:", b"\n", b"\r", b" ", b":", b"{", b"\xEF", b"\xC3", b"\xA9", b"x"];
        let bodies =
            (proptest::collection::vec(proptest::sample::select(pieces), 0..20), 1..8_usize);
        let events = |body: &[u8], size| {
            let mut parser = EventParser::default();
            let events: Vec<_> = body.chunks(size).flat_map(|chunk| parser.push(chunk)).collect();
            assert!(parser.pending() <= 3 * body.len());
            (events, parser.finish())
        };
        let fuzzed =
            proptest::test_runner::TestRunner::deterministic().run(&bodies, |(body, size)| {
                assert_eq!(events(&body.concat(), size), events(&body.concat(), usize::MAX));
                Ok(())
            });
        fuzzed.unwrap();
    }

    #[test]
    fn a_json_body_is_one_document() {
        check("\n {\n\n\"data:\": 1}", &[Event::Document("{\n\n\"data:\": 1}".into())]);
    }
}
