//! Whether a request to a webhook comes from someone who holds its secret.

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

/// The headers that say who sent a request, and which request it is.
pub const HEADERS: [&str; 7] = [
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

/// One text serves all three schemes: the letters of an id are also base64.
pub fn new_secret() -> String {
    format!("{PREFIX}{}", random::text::<48>())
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
        } else if self.is_from_github(secret) || self.has_bearer_token(secret) {
            let ids = ["x-github-delivery", "webhook-id", "idempotency-key"];
            Ok(ids.into_iter().find_map(|name| self.header(name)))
        } else if standard.is_some() {
            refusal("webhook-timestamp is over five minutes off; check both clocks, and sign again")
        } else {
            refusal(
                "the request does not prove the plan's secret; send a Standard Webhooks \
                 signature, X-Hub-Signature-256, or `Authorization: Bearer SECRET`",
            )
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

    fn has_bearer_token(&self, secret: &str) -> bool {
        let given = self.header("authorization").and_then(|header| header.split_once(' '));
        given.is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case("bearer") && is_equal(token.trim(), secret)
        })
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

    #[test]
    fn a_bearer_token_must_be_the_whole_secret() {
        for (header, holds) in
            [("bearer abc", true), ("Bearer ab", false), ("Bearer ", false), ("Basic abc", false)]
        {
            assert_eq!(check("abc", 0, "", &[("authorization", header)]).is_some(), holds);
        }
        assert_eq!(check("abc", 0, "", &[]), None);
    }
}
