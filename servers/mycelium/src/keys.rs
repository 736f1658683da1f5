//! Random tokens, their hashes, and sealing under the operator's key.

#![allow(
    clippy::disallowed_methods,
    reason = "this module keeps the key's file"
)]

use std::path::Path;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use grove_mcp::{Error, Result, ResultExt};
use grove_mcp_common::text_file;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::{digest, hmac};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::private_file;

const SHORTEST_KEY: usize = 32;
const MAX_FILE_BYTES: u64 = 1 << 20;
/// The start of a sealed value, and the version of its format.
const SEAL_VERSION: &str = "1";

/// 256 random bits.
pub(crate) fn random_token() -> Result<String> {
    Ok(BASE64.encode(random::<32>()?))
}

/// What is stored in place of a token. It is also PKCE's S256.
pub(crate) fn hash(token: &str) -> String {
    BASE64.encode(digest::digest(&digest::SHA256, token.as_bytes()))
}

/// The first key seals. All of them open.
pub(crate) struct Keys(Vec<Key>);

struct Key {
    id: String,
    cipher: LessSafeKey,
    root: hmac::Key,
}

impl Keys {
    /// There has to be at least one.
    pub(crate) fn new(secrets: &[String]) -> Result<Self> {
        if secrets.is_empty() || secrets.iter().any(|it| it.len() < SHORTEST_KEY) {
            let message =
                format!("An encryption key has to have {SHORTEST_KEY} characters or more");
            return Err(Error::new("invalid_config", message)
                .with_hint("Make COOKIE_ENCRYPTION_KEY with `openssl rand -hex 32`."));
        }
        Ok(Self(secrets.iter().map(|it| Key::derive(it)).collect()))
    }

    /// `owner` names the row, so that the value opens in no other.
    pub(crate) fn seal(&self, owner: &str, value: &impl Serialize) -> Result<String> {
        let (key, nonce) = (&self.0[0], random::<NONCE_LEN>()?);
        let mut bytes = serde_json::to_vec(value)?;
        let (once, label) = (Nonce::assume_unique_for_key(nonce), key.label(owner));
        let sealed = key.cipher.seal_in_place_append_tag(once, label, &mut bytes);
        sealed
            .ok()
            .or_fail("internal_error", "A value could not be sealed")?;
        let body = BASE64.encode([&nonce[..], &bytes].concat());
        Ok(format!("{SEAL_VERSION}.{}.{body}", key.id))
    }

    /// `None` if it was altered or moved, or its key is gone.
    pub(crate) fn open<T: DeserializeOwned>(&self, owner: &str, sealed: &str) -> Option<T> {
        let (id, body) = sealed
            .strip_prefix(SEAL_VERSION)?
            .strip_prefix('.')?
            .split_once('.')?;
        let key = self.0.iter().find(|key| key.id == id)?;
        let mut bytes = BASE64.decode(body).ok()?;
        let (nonce, rest) = bytes.split_first_chunk_mut()?;
        let once = Nonce::assume_unique_for_key(*nonce);
        serde_json::from_slice(
            key.cipher
                .open_in_place(once, key.label(owner), rest)
                .ok()?,
        )
        .ok()
    }

    /// A key for some other purpose, the same on every replica.
    pub(crate) fn derived(&self, purpose: &str) -> hmac::Tag {
        hmac::sign(&self.0[0].root, purpose.as_bytes())
    }
}

impl Key {
    fn derive(secret: &str) -> Self {
        let root = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
        let cipher = UnboundKey::new(&CHACHA20_POLY1305, hmac::sign(&root, b"seal").as_ref());
        Self {
            id: BASE64.encode(&hmac::sign(&root, b"id").as_ref()[..6]),
            cipher: LessSafeKey::new(cipher.expect("SHA-256 gives a key's 32 bytes")),
            root,
        }
    }

    fn label(&self, owner: &str) -> Aad<String> {
        Aad::from(format!("{}.{owner}", self.id))
    }
}

/// The key in this file, which is made if need be, for its owner alone.
pub(crate) fn read_or_create(path: &Path) -> Result<String> {
    let new = random_token()? + "\n";
    let created = private_file::create(path, new.as_bytes());
    let text = created.and_then(|()| text_file::read(path, MAX_FILE_BYTES));
    let message = format!("Cannot use the key in {}", path.display());
    Ok(text.or_fail("invalid_config", message)?.trim().to_owned())
}

fn random<const BYTES: usize>() -> Result<[u8; BYTES]> {
    let mut bytes = [0; BYTES];
    let filled = getrandom::fill(&mut bytes).ok();
    filled.or_fail("internal_error", "The system gives no random numbers")?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_opens_only_unchanged_in_its_own_row_and_with_its_key() {
        let [old, new] = ["a", "b"].map(|letter| letter.repeat(SHORTEST_KEY));
        let sealed = Keys::new(std::slice::from_ref(&old))
            .unwrap()
            .seal("row", &7)
            .unwrap();
        let rotated = Keys::new(&[new.clone(), old]).unwrap();
        assert_eq!(rotated.open("row", &sealed), Some(7));
        assert_eq!(rotated.open::<u8>("other", &sealed), None);
        assert_eq!(Keys::new(&[new]).unwrap().open::<u8>("row", &sealed), None);
        for end in 0..sealed.len() {
            assert_eq!(rotated.open::<u8>("row", &sealed[..end]), None);
        }
    }
}
