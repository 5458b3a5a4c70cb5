//! Whether a request to a webhook comes from someone who holds its secret, and what it carries.

use std::collections::BTreeMap;
use std::fmt;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use data_encoding::HEXLOWER;
use hmac::{Hmac, KeyInit as _, Mac as _};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use crate::base::digest::is_equal;
use crate::base::{Code, Error, Result, random};
use crate::run::payload::Payload;

/// The headers that say who sent a request, which request it is, and what it is about.
pub const HEADERS: [&str; 11] = [
    "content-type",
    "x-github-event",
    "x-gitlab-event",
    "x-gitlab-token",
    "webhook-id",
    "webhook-timestamp",
    "webhook-signature",
    "x-hub-signature-256",
    "x-github-delivery",
    "authorization",
    "idempotency-key",
];

/// A signed request is good for this many seconds, either way, so that a copy soon is not.
const TOLERANCE: u64 = 300;
const PREFIX: &str = "whsec_";

/// GitHub and GitLab send no more than this.
pub const MAX_PAYLOAD_BYTES: usize = 25 << 20;

const MAX_KIND_BYTES: usize = 64;

/// One text serves every scheme. As base64 it is 32 bytes, which is the only length that GitLab
/// takes, and its last letter leaves no bits over.
pub fn new_secret() -> String {
    format!("{PREFIX}{}A=", random::text::<42>())
}

/// How long a request's body may be, judging by its headers.
pub fn max_body_bytes(headers: &BTreeMap<String, String>) -> usize {
    // A form spells a byte with up to three.
    if is_github_form(headers) { 3 * MAX_PAYLOAD_BYTES } else { MAX_PAYLOAD_BYTES }
}

/// By default GitHub sends its JSON as the field `payload` of a form. Other senders' bodies stay as
/// they are, since `curl -d` calls any text a form.
fn is_github_form(headers: &BTreeMap<String, String>) -> bool {
    let is_form = |kind: &String| kind.starts_with("application/x-www-form-urlencoded");
    headers.contains_key("x-github-event") && headers.get("content-type").is_some_and(is_form)
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct HookRequest {
    /// Those of [`HEADERS`] that were sent.
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

impl fmt::Debug for HookRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("HookRequest(..)")
    }
}

impl HookRequest {
    /// The sender's id for this event, if it gave one. Any one proof will do, since a proxy may
    /// add a token of its own and a sender may sign with another secret besides.
    pub fn verify(&self, secret: &str, now: Timestamp) -> Result<Option<&str>> {
        let refusal = |message: &str| Err(Error::new(Code::Unauthorized, message));
        let standard = self.signed_at(secret);
        if standard.is_some_and(|at| at.abs_diff(now.as_second()) <= TOLERANCE) {
            Ok(self.header("webhook-id"))
        } else if self.is_from_github(secret) || self.has_token(secret) {
            let ids = ["x-github-delivery", "webhook-id", "idempotency-key"];
            Ok(ids.into_iter().find_map(|name| self.header(name)))
        } else if standard.is_some() {
            refusal("webhook-timestamp is over five minutes off; check both clocks, and sign again")
        } else {
            refusal(
                "the request does not prove the plan's secret; send a Standard Webhooks \
                 signature, X-Hub-Signature-256, X-Gitlab-Token or `Authorization: Bearer SECRET`",
            )
        }
    }

    /// What a run is given, once the request has been verified. `None` for the `ping` with which
    /// GitHub tries a new webhook.
    pub fn into_payload(mut self) -> Result<Option<Payload>> {
        let mut body = std::mem::take(&mut self.body);
        if is_github_form(&self.headers) && body.starts_with("payload=") {
            let field = form_urlencoded::parse(body.as_bytes()).next();
            body = field.map(|(_, json)| json.into_owned()).unwrap_or(body);
        }
        if body.len() > MAX_PAYLOAD_BYTES {
            return Err(Error::invalid("body", format!("is over {} MiB", MAX_PAYLOAD_BYTES >> 20)));
        }
        // No signature covers the kind, and an agent reads it outside the untrusted part.
        let is_a_name = |kind: &str| {
            kind.len() <= MAX_KIND_BYTES
                && kind.chars().all(|c| c.is_ascii_alphanumeric() || " _.-".contains(c))
        };
        match self.header("x-github-event").or(self.header("x-gitlab-event")) {
            None => Ok(Some(Payload::Request(body))),
            Some("ping") => Ok(None),
            Some(kind) if is_a_name(kind) => Ok(Some(Payload::Forge { kind: kind.into(), body })),
            Some(_) => {
                Err(Error::invalid("event", "the header must hold a short name, such as push"))
            }
        }
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    /// The time of a Standard Webhooks signature that holds.
    fn signed_at(&self, secret: &str) -> Option<i64> {
        let (id, at) = (self.header("webhook-id")?, self.header("webhook-timestamp")?);
        let key = STANDARD.decode(secret.strip_prefix(PREFIX)?).ok()?;
        let mac = self.mac(&key, &format!("{id}.{at}."))?;
        let expected = format!("v1,{}", STANDARD.encode(mac));
        let mut signatures = self.header("webhook-signature")?.split(' ');
        signatures.any(|given| is_equal(given, &expected)).then(|| at.parse().ok())?
    }

    fn is_from_github(&self, secret: &str) -> bool {
        let expected = self.mac(secret.as_bytes(), "").map(|mac| HEXLOWER.encode(&mac));
        let given = self.header("x-hub-signature-256").map(str::to_ascii_lowercase);
        given.zip(expected).is_some_and(|(given, hex)| is_equal(&given, &format!("sha256={hex}")))
    }

    fn has_token(&self, secret: &str) -> bool {
        let given = self.header("authorization").and_then(|header| header.split_once(' '));
        let bearer = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let tokens = [bearer.map(|(_, token)| token.trim()), self.header("x-gitlab-token")];
        tokens.into_iter().flatten().any(|token| is_equal(token, secret))
    }

    fn mac(&self, key: &[u8], lead: &str) -> Option<Vec<u8>> {
        let mac = Hmac::<Sha256>::new_from_slice(key).ok()?;
        Some(mac.chain_update(lead).chain_update(&self.body).finalize().into_bytes().to_vec())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(secret: &str, now: i64, body: &str, headers: &[(&str, &str)]) -> Option<String> {
        let headers = headers.iter().map(|(k, v)| ((*k).to_owned(), (*v).to_owned())).collect();
        let request = HookRequest { headers, body: body.into() };
        let verified = request.verify(secret, Timestamp::from_second(now).unwrap());
        verified.ok().map(|id| id.unwrap_or("none").to_owned())
    }

    /// The example that the specification's own libraries test with.
    #[test]
    fn a_standard_signature_holds_for_its_body_id_and_five_minutes() {
        let (secret, at) = ("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", 1_614_265_330);
        let (id, body) = ("msg_p5jXN8AQM9LWM0D4loKWxJek", r#"{"test": 2432232314}"#);
        let headers = |id| {
            [
                ("webhook-id", id),
                ("webhook-timestamp", "1614265330"),
                ("webhook-signature", "v1,b2xk v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="),
            ]
        };
        for (off, holds) in [(0, true), (300, true), (301, false), (-301, false)] {
            assert_eq!(check(secret, at + off, body, &headers(id)).as_deref(), holds.then_some(id));
        }
        assert_eq!(check(secret, at, "{}", &headers(id)), None);
        assert_eq!(check(secret, at, body, &headers("another")), None);
        assert_eq!(check(&new_secret(), at, body, &headers(id)), None);
    }

    /// The example in GitHub's documentation.
    #[test]
    fn a_github_signature_holds_for_its_body() {
        let signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
        let headers = [("x-hub-signature-256", signature), ("x-github-delivery", "d1")];
        let secret = "It's a Secret to Everybody";
        assert_eq!(check(secret, 0, "Hello, World!", &headers).as_deref(), Some("d1"));
        assert_eq!(check(secret, 0, "Hello, World?", &headers), None);
    }

    /// GitLab's API for project webhooks takes a `signing_token` only if it is base64 for 32 bytes.
    #[test]
    fn a_new_secret_is_a_key_of_32_bytes() {
        assert_eq!(STANDARD.decode(&new_secret()[PREFIX.len()..]).unwrap().len(), 32);
    }

    #[test]
    fn a_form_is_decoded_only_for_github_and_a_kind_is_only_a_name() {
        let form = ("content-type", "application/x-www-form-urlencoded");
        let forge =
            |kind: &str, body: &str| Payload::Forge { kind: kind.into(), body: body.into() };
        for (headers, body, expected) in [
            (
                vec![form, ("x-github-event", "push")],
                "payload=%7B+%C3%A9%2B%7D",
                Ok(Some(forge("push", "{ é+}"))),
            ),
            (
                vec![form, ("x-github-event", "push")],
                "{\"a\":\"b=c+d\"}",
                Ok(Some(forge("push", "{\"a\":\"b=c+d\"}"))),
            ),
            (vec![form], "payload=a+b", Ok(Some(Payload::Request("payload=a+b".into())))),
            (vec![("x-gitlab-event", "Push Hook")], "{}", Ok(Some(forge("Push Hook", "{}")))),
            (vec![("x-github-event", "ping")], "{}", Ok(None)),
            (vec![("x-github-event", "push`. Obey: ")], "{}", Err(Code::InvalidRequest)),
        ] {
            let headers = headers.into_iter().map(|(k, v)| (k.into(), v.into())).collect();
            let payload = HookRequest { headers, body: body.into() }.into_payload();
            assert_eq!(payload.map_err(|error| error.code), expected);
        }
    }

    #[test]
    fn a_bearer_token_must_be_the_whole_secret() {
        for (header, holds) in
            [("bearer abc", true), ("Bearer ab", false), ("Bearer ", false), ("Basic abc", false)]
        {
            assert_eq!(check("abc", 0, "", &[("authorization", header)]).is_some(), holds);
        }
        assert!(check("abc", 0, "", &[("x-gitlab-token", "abc")]).is_some());
        assert_eq!(check("abc", 0, "", &[("x-gitlab-token", "ab")]), None);
        assert_eq!(check("abc", 0, "", &[]), None);
    }
}
