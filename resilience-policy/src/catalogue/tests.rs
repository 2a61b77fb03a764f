use std::time::{Duration, SystemTime};

use super::*;
use crate::Config;

const TEXT: &str = include_str!("../../catalogue.toml");

fn model(table: &str) -> ModelSpec {
    Config::parse(&format!("[models.m]\n{table}"), "file").unwrap().models["m"].clone()
}

#[test]
fn every_entry_is_sound() {
    let families = read::families(TEXT).unwrap_or_else(|why| panic!("catalogue.toml: {why}"));
    for Family { name, facts, .. } in &families {
        assert_eq!(
            families.iter().filter(|other| starts_with(&other.name, name) && other.name.len() == name.len()).count(),
            1,
            "`{name}` stands twice"
        );
        assert_eq!(CATALOGUE.find(name, None).map(|found| &found.name), Some(name), "`{name}` needs two words");
        assert_eq!(*name, name.to_lowercase(), "names are in lower case");
        assert!(facts.output_limit.is_none_or(|limit| limit >= 4096), "the `output_limit` of `{name}` is too low");
        let can_stop = facts.effort_for(Effort::None) == Some(Effort::None);
        assert!(facts.on_chat != OnChat::ToolsWithoutThinking || can_stop, "`{name}` needs the effort `none`");
    }
}

#[test]
fn a_mistake_in_the_file_is_named_with_its_line() {
    for (from, to, said) in [
        ("sampling = \"never\"", "sampling = \"nevr\"", "never"),
        ("output_limit", "output_limt", "output_limit"),
        ("source = \"groq\"", "", "`source`"),
        ("2027-01-14", "2027-02-30", "a date that exists"),
    ] {
        let why = read::families(&TEXT.replace(from, to)).err().unwrap();
        assert!(why.starts_with("line ") && why.contains(said), "{why}");
    }
}

#[test]
fn a_family_is_found_inside_a_name() {
    for (name, family) in [
        ("anthropic/claude-sonnet-4.6:free", Some("claude-sonnet-4-6")),
        ("bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0", Some("claude-haiku-4-5")),
        ("claude-sonnet-5-5@default", Some("claude-sonnet-5-5")),
        ("openai.GPT-6-Luna", Some("gpt-6-luna")),
        ("gpt-5-2025-08-07", Some("gpt-5")),
        ("gpt-5.4-nano", Some("gpt-5.4-nano")),
        ("ft:gpt-4o-mini:acme::x1", Some("gpt-4o")),
        ("models/gemini-3.5-flash-lite", Some("gemini-3.5-flash-lite")),
        ("claude-opus-5-7", None),
        ("gpt-5.9", None),
        ("gpt-4-1106-preview", None),
        ("chatgpt-5", None),
        ("openai/gpt-oss-20b", None),
        ("gpt-é寿", None),
        ("", None),
    ] {
        assert_eq!(CATALOGUE.find(name, Some("openrouter")).map(|found| found.name.as_str()), family, "{name}");
    }
}

#[test]
fn a_table_names_its_family_and_overrides_it() {
    let facts = model("provider = 'azure'\nname = 'prod'\nfamily = 'gpt-4o'\noutput_limit = 4096").facts();
    assert_eq!((facts.efforts, facts.output_limit, facts.retires), (Efforts::EMPTY, Some(4096), None));
    assert_eq!(model("provider = 'openai'\nname = 'gpt-5'\nfamily = 'none'").facts(), Facts::UNKNOWN);
    assert_eq!(model("provider = 'ollama'\nname = 'qwen-claude-opus-4-6-distill'").facts(), Facts::UNKNOWN);
    let mistakes =
        Config::parse("[models.m]\nprovider = 'openai'\nname = 'm'\nfamily = 'gpt-6-lunna'\nefforts = ['hi']", "f");
    let mistakes = mistakes.unwrap_err();
    assert!(mistakes[0].starts_with("f:4") && mistakes[0].contains("gpt-6-luna"), "{mistakes:?}");
    assert!(mistakes[1].starts_with("f:5"), "{mistakes:?}");
}

#[test]
fn only_thinking_that_does_not_show_starts_silent() {
    for (provider, name, more, is_unseen) in [
        ("azure", "gpt-6-luna", "", true),
        ("azure", "gpt-6-luna", "reasoning_effort = 'none'", false),
        ("azure", "gpt-6-luna", "thinks = false", false),
        ("azure", "gpt-6-astra", "reasoning_effort = 'none'", true),
        ("azure", "gpt-5.4", "reasoning_effort = 'high'", true),
        ("openai", "gpt-6-luna", "", false),
        ("gemini", "gemini-3.6-flash", "", true),
        ("anthropic", "claude-opus-5", "", false),
        ("openrouter", "anthropic/claude-opus-5", "", true),
        ("deepseek", "deepseek-flash", "", false),
    ] {
        let spec = model(&format!("provider = '{provider}'\nname = '{name}'\n{more}"));
        assert_eq!(spec.thinks_unseen_on(spec.likely_api()), is_unseen, "{provider}/{name} {more}");
    }
}

#[test]
fn days_are_counted_across_leap_years() {
    let noon = SystemTime::UNIX_EPOCH + Duration::from_secs(1_709_208_000);
    let days =
        ["2024-02-29", "2024-02-28", "2024-03-01", "2025-02-28"].map(|day| Date::parse(day).unwrap().days_from(noon));
    assert_eq!(days, [0, -1, 1, 365]);
    assert_eq!(["2100-02-29", "2027-13-01", "01-06-2027", "2027-06"].map(Date::parse), [None; 4]);
}
