use super::*;

/// Made up, and part of every secret below.
const MARK: &str = "0a1b2c3d4e5f6a7b8c9d0e1f";

fn model(line: &str) -> String {
    format!("[models.a]\nprovider = 'openai'\nname = 'm'\n{line}")
}

#[test]
fn a_secret_in_the_file_is_refused_and_never_repeated() {
    for (text, fix) in [
        (model("api_key = 'MARK'"), "api_key_env"),
        (model("api_key = sk-MARK"), "TOML"),
        (model("whatever = 'sk-MARK'"), "api_key_env"),
        (model("api_key_env = 'sk-MARK'"), "environment variable"),
        (model("api_key_env = 'gsk_MARK'"), "environment variable"),
        (model("api_key_env = 'aMARK'"), "environment variable"),
        (model("base_url = 'https://me:MARK@127.0.0.1/v1'"), "api_key_env"),
        (model("base_url = 'https://127.0.0.1/v1?api-key=MARK'"), "api_key_env"),
        (model("headers = { Authorization = 'MARK' }"), "headers_env"),
        (model("headers = { X-Api-Key = 'MARK' }"), "headers_env"),
        (model("headers = { x-pass = 'Bearer MARK' }"), "headers_env"),
        (model("headers_env = { x-api-key = 'sk-MARK' }"), "environment variable"),
        (model("body = { extra = { k = 'sk-MARK' } }"), "secret"),
        (model("timeout_idle = 'MARK'"), "duration"),
        ("default = 'sk-MARK'".to_owned(), "secret"),
        ("[store]\nurl = 'redis://:MARK@127.0.0.1'".to_owned(), "url_env"),
        ("[store]\nurl = 'redis://:a/MARK@127.0.0.1'".to_owned(), "url_env"),
        ("[store]\nurl = 'redis://:1/MARK@127.0.0.1'".to_owned(), "url_env"),
        ("[store]\npassword = 'MARK'".to_owned(), "url_env"),
        ("[store]\nurl = 'postgres://me@server:a/MARK@127.0.0.1'".to_owned(), "url_env"),
        ("[store]\nurl = 'postgres://app@127.0.0.1/shop?password=MARK'".to_owned(), "url_env"),
        ("[store]\nurl_env = 'redis://:MARK@127.0.0.1'".to_owned(), "environment variable"),
    ] {
        let message = file_mistake(&text.replace("MARK", MARK));
        assert_says(&message, &[fix]);
        assert!(!message.contains(MARK), "{message}");
    }
}

#[test]
fn harmless_lookalikes_are_accepted() {
    for text in [
        model("api_key_env = 'AZURE_OPENAI_EASTUS2_API_KEY_2'"),
        model("base_url = 'https://[::1]/run/@cf/v1?api-version=1'"),
        model("headers = { x-cache-key = 'menu', HTTP-Referer = 'https://example.org' }"),
        model("body = { prompt_cache_key = 'menu', max_tokens = 5 }"),
        "[store]\nurl = 'sqlite://me@home.db'".to_owned(),
    ] {
        assert_eq!(Config::parse(&text, "f").err(), None);
    }
}

#[test]
fn code_may_hold_secrets_and_debug_hides_them() {
    let mut built = config("");
    built.store.url = Some(format!("redis://:{MARK}@127.0.0.1:6379"));
    let spec = built.models.get_mut("a").unwrap();
    spec.base_url = Some(format!("https://me:{MARK}@127.0.0.1"));
    spec.headers.push(("authorization".to_owned(), MARK.to_owned()));
    assert_eq!(built.check(), [""; 0]);
    assert!(!format!("{built:?}").contains(MARK));
}
