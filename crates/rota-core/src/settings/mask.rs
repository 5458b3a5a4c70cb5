//! Keeping configured secrets out of transcripts and results.

use std::collections::BTreeSet;
use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::conversation::{Content, Message, ToolOutput};
use crate::ports::{InputRequest, InputRequests};

const MASK: &str = "[secret]";

/// A shorter value would also match ordinary words.
const SHORTEST: usize = 6;

/// What a URL may hold as it is.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// A secret as it is, and as programs commonly print it: in a URL, in JSON, and in base64, where it
/// has three spellings, by how many bytes come before it.
fn forms_of(secret: &str) -> BTreeSet<String> {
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
    base64.chain([secret.into(), in_url, quoted[1..quoted.len() - 1].into()]).collect()
}

/// The values of every configured credential.
#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn new(values: impl IntoIterator<Item = String>) -> Self {
        let forms = values.into_iter().flat_map(|value| forms_of(&value));
        let mut values: Vec<_> = forms.filter(|form| form.len() >= SHORTEST).collect();
        // The longest first, so that a secret that holds another is masked whole.
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        Self(values)
    }

    pub fn mask(&self, text: &mut String) {
        for secret in &self.0 {
            if text.contains(secret) {
                *text = text.replace(secret, MASK);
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
    pub fn mask_needs(&self, needs: &mut InputRequests) {
        for need in needs.requests.values_mut() {
            match need {
                InputRequest::Question { message, .. } => self.mask(message),
                InputRequest::Sample { system, messages, .. } => {
                    self.mask(system);
                    messages.iter_mut().for_each(|message| self.mask_message(message));
                }
            }
        }
    }

    fn mask_message(&self, message: &mut Message) {
        match message {
            Message::User { content } => self.mask_content(content),
            Message::Assistant(reply) => self.mask(&mut reply.text),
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
        let open_end = |secret: &String| {
            let starts = secret.char_indices().map(|(length, _)| &secret[..length]);
            starts.filter(|start| buffer.ends_with(start)).map(str::len).max()
        };
        let held = self.0.iter().filter_map(open_end).max().unwrap_or(0);
        let rest = buffer.split_off(buffer.len() - held);
        std::mem::replace(buffer, rest)
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Secrets({} values)", self.0.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
