//! Recognises credentials, so that the file can refuse them and messages can leave them out.

const VENDOR_PREFIXES: [&str; 7] = ["sk-", "sk_", "AIza", "gsk_", "xai-", "fw_", "hf_"];
const SECRET_WORDS: [&str; 10] =
    ["authorization", "auth", "key", "apikey", "token", "secret", "password", "cookie", "credential", "credentials"];

/// No word that a person would choose has this many letters and digits in a row.
const RANDOM_RUN: usize = 20;

fn has_random_run(text: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric()).any(|run| {
        run.len() >= RANDOM_RUN && run.contains(|c: char| c.is_ascii_digit()) && run.contains(char::is_alphabetic)
    })
}

/// Whether the text has the shape of a vendor's key. This is sure enough to refuse it anywhere.
pub(crate) fn is_key(text: &str) -> bool {
    let text = text.trim();
    let text = text.strip_prefix("Bearer ").unwrap_or(text);
    let long_enough = |prefix: &str| match prefix {
        "sk-" | "AIza" => text.len() >= RANDOM_RUN,
        _ => has_random_run(text),
    };
    !text.contains([' ', '@']) && VENDOR_PREFIXES.iter().any(|prefix| text.starts_with(prefix) && long_enough(prefix))
}

/// Whether the text might hold a credential. This errs towards yes, so it suits only text that should be a name.
pub(crate) fn may_hold_key(text: &str) -> bool {
    text.starts_with("sk-") || text.contains("://") || is_key(text) || has_random_run(text)
}

/// Whether a key, header or query parameter of this name carries a credential.
#[must_use]
pub fn names_a_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let mut words = name.rsplit(['-', '_']);
    match (words.next(), words.next()) {
        (Some("key"), Some("cache" | "idempotency" | "routing" | "partition"))
        | (Some("token"), Some("first" | "max" | "stop" | "eos" | "bos" | "pad")) => false,
        (last, _) => last.is_some_and(|word| SECRET_WORDS.contains(&word)),
    }
}

/// Whether a URL has a user and password, or a credential in its query.
pub(crate) fn url_holds_secret(url: &str) -> bool {
    let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
    // Only a web address has a use for `@` in its path. Elsewhere one ends a password that holds a slash.
    let authority = rest.split(['/', '?', '#']).next().filter(|_| scheme.starts_with("http")).unwrap_or(rest);
    let query = rest.split_once('?').map_or("", |(_, query)| query);
    // PostgreSQL needs a user even where it needs no password. Elsewhere a lone name may be a token.
    let has_login = |(login, _): (&str, &str)| !matches!(scheme, "postgres" | "postgresql") || login.contains(':');
    authority.rsplit_once('@').is_some_and(has_login)
        || query.split('&').filter_map(|pair| pair.split_once('=')).any(|(name, _)| names_a_secret(name))
}
