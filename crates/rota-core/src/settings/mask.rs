//! Keeping configured secrets out of transcripts and results.

use std::collections::BTreeSet;
use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value;

use crate::base::text::abridged;
use crate::conversation::{Content, Message, ToolOutput};
use crate::ports::{InputRequest, InputRequests};

const MASK: &str = "[secret]";

/// How much of a service's explanation is quoted.
const MAX_QUOTED_BYTES: usize = 400;

/// A shorter value would also match ordinary words.
const SHORTEST: usize = 6;

/// What a URL may hold as it is.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Programs break base64 into lines of at least this many characters.
const SHORTEST_WRAP: usize = 60;

/// A secret as it is, and as programs commonly print it: in a URL, in JSON, and in base64, where it
/// has three spellings, by how many bytes come before it.
pub fn forms_of(secret: &str) -> BTreeSet<String> {
    if secret.len() < SHORTEST {
        return BTreeSet::new();
    }
    let base64 = (0..3).map(|before: usize| {
        let encoded = STANDARD_NO_PAD.encode([&[0; 2][..before], secret.as_bytes()].concat());
        // The characters at each end also depend on the bytes beside the secret.
        encoded[(before * 8).div_ceil(6)..(before + secret.len()) * 8 / 6].to_owned()
    });
    let quoted = Value::from(secret).to_string();
    let in_url = utf8_percent_encode(secret, RESERVED).to_string();
    let (in_path, in_query) = (in_url.replace("%2F", "/"), in_url.replace("%20", "+"));
    base64
        .chain([secret.into(), in_url, in_path, in_query, quoted[1..quoted.len() - 1].into()])
        .collect()
}

/// The password in an address such as `postgres://user:password@host`, as written and as meant.
fn password_in(url: &str) -> Option<[String; 2]> {
    let authority = url.split_once("://")?.1.split('/').next()?;
    let password = authority.rsplit_once('@')?.0.split_once(':')?.1;
    Some([password.into(), percent_decode_str(password).decode_utf8_lossy().into()])
}

/// Whether programs may break `form` into lines. A secret may be base64 itself.
fn is_base64(form: &str) -> bool {
    form.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
}

/// Each place at which `form` begins in `text`, with its end unless the text ends first. It may go on
/// after the end of a line that is as long and unbroken as wrapped base64.
fn find_wrapped<'a>(form: &'a str, text: &'a str) -> impl Iterator<Item = (usize, Option<usize>)> {
    let bytes = text.as_bytes();
    let wraps_at = move |at: usize| {
        let line = at.checked_sub(SHORTEST_WRAP).map(|start| &bytes[start..at]);
        let is_wrapped = line.is_some_and(|line| !line.iter().any(u8::is_ascii_whitespace));
        [&b"\n"[..], b"\r\n"].into_iter().find(|end| bytes[at..].starts_with(end) && is_wrapped)
    };
    text.match_indices(form.chars().next().unwrap_or('\0')).filter_map(move |(start, _)| {
        let mut at = start;
        for byte in form.bytes() {
            if matches!(bytes.get(at), Some(b'\n' | b'\r')) && bytes[at] != byte {
                at += wraps_at(at)?.len();
            }
            match bytes.get(at) {
                None => return Some((start, None)),
                Some(seen) if *seen == byte => at += 1,
                Some(_) => return None,
            }
        }
        Some((start, Some(at)))
    })
}

fn mask_wrapped(form: &str, text: &mut String) {
    let (mut masked, mut done) = (String::new(), 0);
    for (start, end) in find_wrapped(form, text) {
        if let Some(end) = end.filter(|_| start >= done) {
            masked.extend([&text[done..start], MASK]);
            done = end;
        }
    }
    if done > 0 {
        *text = masked + &text[done..];
    }
}

/// The first place from which the rest of `text` is only the start of `form`.
fn find_unfinished(form: &str, text: &str) -> Option<usize> {
    if is_base64(form) {
        return find_wrapped(form, text).find(|(_, end)| end.is_none()).map(|(start, _)| start);
    }
    let mut starts = (text.len() + 1).saturating_sub(form.len())..text.len();
    starts.find(|&start| form.as_bytes().starts_with(&text.as_bytes()[start..]))
}

/// The values of every configured credential.
#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn new(values: impl IntoIterator<Item = String>) -> Self {
        let values =
            values.into_iter().flat_map(|it| password_in(&it).into_iter().flatten().chain([it]));
        let mut forms: Vec<_> = values.flat_map(|value| forms_of(&value)).collect();
        // The longest first, so that a secret that holds another is masked whole.
        forms.sort_by_key(|form| std::cmp::Reverse(form.len()));
        Self(forms)
    }

    pub fn mask(&self, text: &mut String) {
        for form in &self.0 {
            if is_base64(form) {
                mask_wrapped(form, text);
            } else if text.contains(form) {
                *text = text.replace(form, MASK);
            }
        }
    }

    pub fn mask_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.mask(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_json(item)),
            Value::Object(map) => map.values_mut().for_each(|item| self.mask_json(item)),
            _ => {}
        }
    }

    pub fn mask_output(&self, output: &mut ToolOutput) {
        self.mask_content(&mut output.content);
        if let Some(structured) = &mut output.structured {
            self.mask_json(structured);
        }
    }

    /// Masks what a server would have a model or a person read.
    pub fn mask_input_requests(&self, requests: &mut InputRequests) {
        for request in requests.requests.values_mut() {
            match request {
                InputRequest::Question { message, schema } => {
                    self.mask(message);
                    self.mask_json(schema);
                }
                InputRequest::Sample { system, messages, tools, .. } => {
                    self.mask(system);
                    messages.iter_mut().for_each(|message| self.mask_message(message));
                    for tool in tools {
                        self.mask(&mut tool.description);
                        tool.input_schema.edit(|schema| self.mask_json(schema));
                    }
                }
            }
        }
    }

    fn mask_message(&self, message: &mut Message) {
        match message {
            Message::User { content } => self.mask_content(content),
            Message::Assistant(reply) => {
                self.mask(&mut reply.text);
                reply.calls.iter_mut().for_each(|call| self.mask_json(&mut call.arguments));
            }
            Message::Tool { output, .. } => self.mask_output(output),
        }
    }

    fn mask_content(&self, content: &mut [Content]) {
        for part in content {
            if let Content::Text { text } = part {
                self.mask(text);
            }
        }
    }

    /// Takes from a stream's buffer, masked, all but an end that may be the start of a secret.
    pub fn take_settled(&self, buffer: &mut String) -> String {
        self.mask(buffer);
        let open = self.0.iter().filter_map(|form| find_unfinished(form, buffer)).min();
        let rest = buffer.split_off(open.unwrap_or(buffer.len()));
        std::mem::replace(buffer, rest)
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Secrets({} values)", self.0.len())
    }
}

/// `message`, and then what the service `said`: masked, cut and on one line.
///
/// A service may repeat what it was sent, so `credentials` are all that it was sent or may know.
pub fn explained(message: String, said: &str, credentials: &[String]) -> String {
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

#[cfg(test)]
mod tests {
    use serde_json::json;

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

    #[test]
    fn a_secret_is_masked_in_a_url_in_json_and_in_base64() {
        let secret = "p@ss/\"word+1";
        let secrets = Secrets::new([secret.to_owned()]);
        let basic = |user| STANDARD_NO_PAD.encode(format!("{user}:{secret}"));
        for (mut text, masked) in [
            ("?key=p%40ss%2F%22word%2B1&a".to_owned(), "?key=[secret]&a"),
            (r#"{"key":"p@ss/\"word+1"}"#.to_owned(), r#"{"key":"[secret]"}"#),
            (basic("ab"), "YWI6[secret]"),
            (basic("abc"), "YWJjOn[secret]Q"),
            (basic("abcd"), "YWJjZDp[secret]E"),
        ] {
            secrets.mask(&mut text);
            assert_eq!(text, masked);
        }
    }

    #[test]
    fn a_secret_is_masked_across_wrapped_lines_and_as_other_encoders_write_it() {
        let long = "sk-".to_owned() + &"0123456789".repeat(10);
        let values = [&*long, "a/b c+d!", "postgres://app:hunter%2122@db/shop"];
        let secrets = Secrets::new(values.map(String::from));
        let wrapped = |text: &str, end| {
            let encoded = STANDARD_NO_PAD.encode(text);
            format!("{}{end}{}{end}", &encoded[..76], &encoded[76..])
        };
        for (mut text, masked) in [
            (wrapped(&format!("{long}ab"), "\n"), "[secret]WFi\n".to_owned()),
            (wrapped(&format!("abc{long}ab"), "\r\n"), "YWJj[secret]WFi\r\n".into()),
            ("a/b%20c%2Bd%21 a%2Fb+c%2Bd%21".into(), "[secret] [secret]".into()),
            ("hunter!22 hunter%2122".into(), "[secret] [secret]".into()),
            ("hunter\n!22".into(), "hunter\n!22".into()),
        ] {
            secrets.mask(&mut text);
            assert_eq!(text, masked);
        }
    }

    #[test]
    fn a_secret_that_is_base64_itself_is_masked_across_lines_and_chunks() {
        let secret = "Ab0+".repeat(25) + "QQ==";
        let secrets = Secrets::new([secret.clone()]);
        let text = format!("key {}\n{}.", &secret[..76], &secret[76..]);
        for split in 0..text.len() {
            let mut buffer = text[..split].to_owned();
            let mut seen = secrets.take_settled(&mut buffer);
            buffer.push_str(&text[split..]);
            seen += &secrets.take_settled(&mut buffer);
            assert_eq!(seen + &buffer, "key [secret].", "{split}");
        }
    }

    #[test]
    fn every_text_of_a_servers_requests_is_masked() {
        let requests_with = |text: &str| -> InputRequests {
            let schema = json!({"properties": {"token": {"default": text}}});
            let call = json!({"id": "1", "tool": "t", "arguments": {"token": text}});
            let requests = json!({
                "a": {"type": "question", "message": text, "schema": schema},
                "b": {
                    "type": "sample", "system": text, "tool_choice": "auto", "max_tokens": 9,
                    "messages": [{"role": "assistant", "text": text, "calls": [call]}],
                    "tools": [{"name": "t", "description": text, "input_schema": schema}],
                },
            });
            serde_json::from_value(json!({"requests": requests, "state": null})).unwrap()
        };
        let mut requests = requests_with("sk-top-secret");
        Secrets::new(["sk-top-secret".to_owned()]).mask_input_requests(&mut requests);
        assert_eq!(requests, requests_with(MASK));
    }

    #[test]
    fn a_secret_split_anywhere_in_a_stream_is_masked() {
        let secrets = Secrets::new(["sk-töp-secret".to_owned()]);
        let text = "key sk-töp-secret, sk-not";
        for (split, _) in text.char_indices() {
            let mut buffer = text[..split].to_owned();
            let mut seen = secrets.take_settled(&mut buffer);
            buffer.push_str(&text[split..]);
            seen += &secrets.take_settled(&mut buffer);
            assert_eq!(seen + &buffer, "key [secret], sk-not");
        }
    }
}
