//! Signatures as the Standard Webhooks specification has them.

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use hmac::{Hmac, KeyInit as _, Mac as _};
use sha2::Sha256;

pub(crate) struct Signer(Hmac<Sha256>);

impl Signer {
    /// A secret that starts with `whsec_` is base64 from there on. Any other is the key itself.
    pub(crate) fn new(secret: &str) -> Result<Self, String> {
        let key = match secret.strip_prefix("whsec_") {
            Some(encoded) => STANDARD_NO_PAD.decode(encoded.trim_end_matches('=')).map_err(
                |_| "secret: what follows `whsec_` is not base64; copy the secret again, whole",
            )?,
            None => secret.as_bytes().to_vec(),
        };
        match Hmac::new_from_slice(&key) {
            Ok(keyed) if !key.is_empty() => Ok(Self(keyed)),
            _ => Err("secret: it is empty; give one, or leave it out to send unsigned".into()),
        }
    }

    /// The value of the `webhook-signature` header.
    pub(crate) fn sign(&self, id: &str, timestamp: i64, body: &str) -> String {
        let mac = self.0.clone().chain_update(format!("{id}.{timestamp}.")).chain_update(body);
        format!("v1,{}", STANDARD.encode(mac.finalize().into_bytes()))
    }
}
