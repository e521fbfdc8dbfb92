//! Telling a forge's webhook requests from anybody else's.

use hmac::{Hmac, KeyInit, Mac};
use http::HeaderMap;
use sha2::Sha256;

/// GitHub sends no larger body than this.
pub const MAX_BODY_BYTES: usize = 25 << 20;

/// Whether the request is signed with `secret`, as GitHub, GitLab or Gitea sign. The comparisons
/// take constant time. An empty secret accepts nothing.
pub fn is_signed(headers: &HeaderMap, body: &[u8], secret: &[u8]) -> bool {
    let header = |name: &str| headers.get(name).map(|value| value.as_bytes());
    let mac = |message: &[u8]| {
        Hmac::<Sha256>::new_from_slice(secret).expect("any key suits HMAC").chain_update(message)
    };
    let signature = header("x-hub-signature-256")
        .and_then(|it| it.strip_prefix(b"sha256="))
        .or(header("x-gitea-signature"));
    match (signature, header("x-gitlab-token")) {
        _ if secret.is_empty() => false,
        (Some(signature), _) => {
            hex::decode(signature).is_ok_and(|it| mac(body).verify_slice(&it).is_ok())
        }
        // GitLab sends the secret itself. Comparing digests hides its length as well.
        (None, Some(token)) => mac(token).verify(&mac(secret).finalize().into_bytes()).is_ok(),
        (None, None) => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The second HMAC-SHA-256 test case of RFC 4231, whose key is `Jefe`.
    const BODY: &str = "what do ya want for nothing?";
    const DIGEST: &str = "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843";

    fn check(name: &str, value: &str, body: &str, secret: &str) -> bool {
        let headers = HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
        is_signed(&headers, body.as_bytes(), secret.as_bytes())
    }

    #[test]
    fn a_signature_holds_only_for_its_body_and_secret() {
        for (name, prefix) in [("x-hub-signature-256", "sha256="), ("x-gitea-signature", "")] {
            let value = format!("{prefix}{DIGEST}");
            assert!(check(name, &value, BODY, "Jefe"));
            assert!(!check(name, &value, "another body", "Jefe"));
            assert!(!check(name, &value, BODY, "jefe"));
            for wrong in [&DIGEST[..62], "", "zz"] {
                assert!(!check(name, &format!("{prefix}{wrong}"), BODY, "Jefe"));
            }
        }
    }

    #[test]
    fn gitlab_must_send_the_whole_secret() {
        assert!(check("x-gitlab-token", "Jefe", BODY, "Jefe"));
        assert!(!check("x-gitlab-token", "Jef", BODY, "Jefe"));
        assert!(!check("x-other", "Jefe", BODY, "Jefe"));
    }

    #[test]
    fn an_empty_secret_accepts_nothing() {
        let digest = Hmac::<Sha256>::new_from_slice(b"").unwrap().finalize().into_bytes();
        assert!(!check("x-gitea-signature", &hex::encode(digest), "", ""));
        assert!(!check("x-gitlab-token", "", "", ""));
    }
}
