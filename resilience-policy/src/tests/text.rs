use super::*;
use crate::{nearest, parse_duration, show_duration};

#[test]
fn durations_read_as_people_type_them() {
    for (text, millis) in [
        ("1.5s", 1_500),
        (".1s", 100),
        ("500 ms", 500),
        (" 500MS ", 500),
        ("1m30s", 90_000),
        ("1 min 30 sec", 90_000),
        ("2 Minutes", 120_000),
        ("0.5h", 1_800_000),
        ("7d", 604_800_000),
    ] {
        assert_eq!(parse_duration(text), Ok(Duration::from_millis(millis)), "{text}");
    }
}

#[test]
fn a_bad_duration_says_why() {
    for (text, word) in [
        ("30", "\"30s\""),
        ("1M", "months"),
        ("0s", "zero"),
        ("3 parsecs", "number and a unit"),
        ("", "number and a unit"),
        ("-5s", "number and a unit"),
        ("1,5s", "number and a unit"),
        ("1.2.3s", "number and a unit"),
        ("1m30", "number and a unit"),
        ("3651d", "ten years"),
        ("99999999999999999999999999999999999999999999d", "ten years"),
    ] {
        assert_says(&parse_duration(text).unwrap_err(), &["duration", word]);
    }
}

#[test]
fn a_shown_duration_reads_back_exactly() {
    for text in ["500ms", "1.5s", "90s", "2m", "2m30s", "1d1h"] {
        assert_eq!(show_duration(time(text)), text);
    }
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..2_000 {
        let bits = rng.u32(1..58);
        let duration = Duration::from_nanos(rng.u64(1..1 << bits));
        assert_eq!(parse_duration(&show_duration(duration)), Ok(duration));
    }
}

#[test]
fn the_nearest_name_is_found_and_a_far_one_is_not() {
    let names = ["a", "b", "retries", "repairs", "timeout_first_token", "cooldown"];
    for (typed, meant) in [
        ("bb", Some("b")),
        ("retrys", Some("retries")),
        ("retry", Some("retries")),
        ("max_retries", Some("retries")),
        ("first_token_timeout", Some("timeout_first_token")),
        ("Cool-Down", Some("cooldown")),
        ("z", None),
        ("banana", None),
    ] {
        assert_eq!(nearest(typed, names), meant, "{typed}");
    }
}
