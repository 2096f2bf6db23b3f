//! Keeps passwords, keys and tokens out of everything that is shown or stored.

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const MASK: &str = "***";

/// Text that may hold a secret. It has no `Display`, and its `Debug` shows nothing.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(MASK)
    }
}

pub(crate) fn percent_encode(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Knows secrets, and masks them in text.
#[derive(Clone, Default)]
pub struct Redactor {
    /// Longest first, so that a secret that holds another is masked whole.
    secrets: Vec<String>,
}

impl Redactor {
    /// Whether an option, variable or URL parameter of this name holds a secret.
    pub fn is_secret_name(name: &str) -> bool {
        const SECRET: [&str; 8] = ["pass", "pwd", "secret", "token", "credential", "jaas", "user_info", "user.info"];
        const HARMLESS_END: [&str; 9] =
            ["file", "path", "location", "url", "uri", "endpoint", "passive", "type", "dir"];
        let name = name.to_lowercase();
        let has_word = |word| name.split(['_', '.', '-']).any(|part| part == word);
        let is_key = (has_word("key") || name.ends_with("key")) && !name.contains("host") && !name.contains("public");
        let is_secret = is_key || has_word("sas") || has_word("sig") || SECRET.iter().any(|word| name.contains(word));
        is_secret && !HARMLESS_END.iter().any(|end| name.ends_with(end))
    }

    pub fn for_url(url: &str) -> Self {
        let mut redactor = Self::default();
        redactor.add_url(url);
        redactor
    }

    pub fn add(&mut self, secret: &str) {
        let decoded = percent_decode_str(secret).decode_utf8_lossy().into_owned();
        for spelling in [percent_encode(secret), decoded, secret.to_owned()] {
            if !spelling.trim().is_empty() && !self.secrets.contains(&spelling) {
                let place = self.secrets.partition_point(|known| known.len() >= spelling.len());
                self.secrets.insert(place, spelling);
            }
        }
    }

    /// Adds `value` if `name` says that it is a secret, and else any secrets of a URL in it.
    pub fn add_named(&mut self, name: &str, value: &str) {
        if Self::is_secret_name(name) && !matches!(value, "true" | "false") {
            self.add(value);
        } else {
            self.add_url(value);
        }
    }

    /// Adds the password of a URL, and the secret parameters of a URL or an ODBC connection string.
    /// A bare `${NAME}` is no secret.
    pub fn add_url(&mut self, url: &str) {
        let user_info = url.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@'));
        let password = user_info.and_then(|(user_info, _)| user_info.split_once(':')).map(|(_, password)| password);
        let ends: &[char] = if url.contains("://") { &['&', ';'] } else { &[';'] };
        let parameters = url.match_indices('=').filter_map(|(at, _)| {
            let name = url[..at].rsplit(['?', '&', ';', ':']).next()?.trim();
            let rest = url[at + 1..].trim_start();
            let braced = rest.strip_prefix('{').map(|inner| inner.split("};").next().unwrap_or(inner));
            let value = braced.map(|inner| inner.trim_end_matches('}')).or_else(|| rest.split(ends).next());
            value.filter(|_| Self::is_secret_name(name))
        });
        for secret in password.into_iter().chain(parameters) {
            if !(secret.starts_with("${") && secret.find('}').is_none_or(|end| end + 1 == secret.len())) {
                self.add(secret);
            }
        }
    }

    pub fn redact(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for secret in &self.secrets {
            if text.contains(secret) {
                text = mask(&text, secret);
            }
        }
        text
    }
}

/// A short secret is masked only as a whole word: masking every `a` would garble the message, and
/// tell what the secret is.
fn mask(text: &str, secret: &str) -> String {
    const SHORT: usize = 6;
    let mut masked = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(secret) {
        let end = start + secret.len();
        let in_word = text[..start].ends_with(char::is_alphanumeric) || text[end..].starts_with(char::is_alphanumeric);
        if secret.len() >= SHORT || !in_word {
            masked.extend([&text[copied..start], MASK]);
            copied = end;
        }
    }
    masked + &text[copied..]
}

impl fmt::Debug for Redactor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Redactor")
    }
}
