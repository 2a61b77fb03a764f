use resilience_runtime::{Attachment, ErrorKind};
use serde_json::json;

use super::*;
use crate::rig::{once, secs};

const WAV: &[u8] = b"RIFF\x24\0\0\0WAVEfmt ";

fn saved(name: &str, bytes: &[u8]) -> Result<Attachment, Error> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), bytes).unwrap();
    Attachment::from_path(folder.path().join(name))
}

fn with(attachment: Attachment) -> Prompt {
    Prompt::from("Look.").attach(attachment)
}

#[tokio::test(start_paused = true)]
async fn a_text_file_reads_the_same_however_it_was_saved() {
    let pair = Pair::new("deepseek/deepseek-chat");
    for bytes in ["ID3,é\n1,2", "\u{feff}ID3,é\r\n1,2\r\n"] {
        pair.ask(with(saved("a b.csv", bytes.as_bytes()).unwrap()), Policy::new()).await.unwrap();
        assert_eq!(pair.sent()["messages"][0]["content"], "Look.\n\n<file name=\"a b.csv\">\nID3,é\n1,2\n</file>");
    }
}

#[test]
fn a_file_is_known_by_its_bytes_and_a_bad_one_is_named() {
    assert_eq!(saved("scan.txt", b"%PDF-1.4").unwrap().media_type(), "application/pdf");
    assert_eq!(saved("CALL.BIN", WAV).unwrap().media_type(), "audio/wav");
    for (bytes, words) in
        [(&b"\xff\xfeh\0i\0"[..], "UTF-8"), (b"", "is empty"), (&vec![b'a'; (20 << 20) + 1], "20 MiB")]
    {
        let message = saved("notes.txt", bytes).unwrap_err().to_string();
        assert!(message.contains(words) && message.contains("notes.txt"), "{message}");
    }
    assert!(Attachment::from_path("no/such.png").unwrap_err().to_string().contains("no/such.png"));
}

#[test]
fn a_url_needs_a_known_format_and_is_never_repeated() {
    let media_type = |url, given| Attachment::from_url(url, given).map(|file| file.media_type().to_owned());
    assert_eq!(media_type(" HTTPS://x.invalid/a.JPG?s=1.pdf", None).unwrap(), "image/jpeg");
    assert_eq!(media_type("https://x.invalid/7", Some("Audio/MP3")).unwrap(), "audio/mpeg");
    for url in
        ["file:///hunter2.png", "https://u:hunter2@x.invalid/a.png", "https://x.invalid/7?hunter2", "hunter2.png"]
    {
        assert!(!media_type(url, None).unwrap_err().to_string().contains("hunter2"));
    }
    assert!(!format!("{:?}", Attachment::from_url("https://x.invalid/a.png?hunter2", None)).contains("hunter2"));
}

#[tokio::test(start_paused = true)]
async fn a_url_is_passed_on_in_each_protocols_form() {
    for (model, name, path) in [
        (CHAT, "a.png", "/messages/0/content/1/image_url/url"),
        (RESPONSES, "a.png", "/input/0/content/1/image_url"),
        (RESPONSES, "a.pdf", "/input/0/content/1/file_url"),
        (CLAUDE, "a.pdf", "/messages/0/content/1/source/url"),
        (GEMINI, "a.mp3", "/contents/0/parts/1/fileData/fileUri"),
    ] {
        let (pair, url) = (Pair::new(model), format!("https://x.invalid/{name}"));
        pair.ask(with(Attachment::from_url(&url, None).unwrap()), Policy::new()).await.unwrap();
        assert_eq!(pair.sent().pointer(path), Some(&json!(url)), "{model}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_model_that_cannot_take_a_file_is_passed_over() {
    let (audio, url) = (Attachment::new(WAV).unwrap(), Attachment::from_url("https://x.invalid/a.png", None).unwrap());
    for (model, file) in [(CLAUDE, &audio), (RESPONSES, &audio), (BEDROCK, &url), ("vertex/claude-haiku-4-5", &url)] {
        let pair = Pair::with(model, GEMINI, "");
        assert_eq!(pair.ask(with(file.clone()), once()).await.unwrap().value, "from b");
        assert_eq!(pair.a.hits(), 0, "{model}");
    }
    let pair = Pair::new(CHAT);
    pair.ask(with(audio.clone()), Policy::new()).await.unwrap();
    assert_eq!(
        pair.sent()["messages"][0]["content"][1]["input_audio"],
        json!({ "data": audio.base64(), "format": "wav" })
    );
}

#[tokio::test(start_paused = true)]
async fn urls_count_in_the_cache_and_in_a_budget() {
    let pair = Pair::with(RESPONSES, CHAT, "price = { input = 1, output = 1 }");
    let at = |name| with(Attachment::from_url(format!("https://x.invalid/{name}"), None).unwrap());
    for name in ["a.png", "b.png", "a.png"] {
        pair.ask(at(name), Policy::new().cache(secs(60))).await.unwrap();
    }
    let capped = || Policy::new().max_tokens(100).max_cost(0.01);
    assert_eq!(pair.ask(at("a.png"), capped()).await.unwrap_err().kind(), ErrorKind::OverBudget);
    assert!(pair.ask(at("a.pdf"), capped()).await.unwrap_err().to_string().contains("max_input_tokens"));
    assert_eq!(pair.a.hits(), 2);
}

#[tokio::test(start_paused = true)]
async fn the_signature_of_a_url_reaches_no_error() {
    let (pair, url) = (Pair::new(RESPONSES), "https://x.invalid/a.png?X-Amz-Date=1&X-Amz-Signature=0123456789abcdef");
    let body = serde_json::json!({ "error": { "message": format!("Cannot download {url}.") } });
    pair.a.script([Reply::raw(400, "application/json", body.to_string())]);
    let prompt = Prompt::from("hi").attach(Attachment::from_url(url, None).unwrap());
    let said = format!("{:?}", pair.ask(prompt, Policy::new()).await.unwrap_err());
    assert!(said.contains("x.invalid/a.png") && !said.contains("0123456789"), "{said}");
}
