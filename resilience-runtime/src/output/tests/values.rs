//! Seeded valid values.

use fastrand::Rng;
use serde_json::Value;

use super::{Difficulty, Expr, Ingredient, Recipe};

/// Texts that a careless repair would alter.
const TEXTS: [&str; 22] = [
    "Red lentil dal",
    "Shepherd's pie",
    "Use the \"low\" setting.",
    "Say \"when\"",
    "Needs a 9\" tin",
    "Brown it.\nAdd stock.",
    "soak\t10 min\r\nboil",
    "Keep ,] and ,} as typed",
    "Dal } with { braces ]",
    "[not, an, array,]",
    "Tin #2, see https://example.com/a//b",
    "<think>slow</think> /* really */ // ok",
    "```json\n{\"beep\": true}\n```",
    "The “best” cod, ‘truly’",
    "C:\\new\\",
    "味噌汁 🍲",
    "مجدّرة",
    "None of it's False",
    "tip: rest it, then: bake",
    "1984",
    "true",
    " spaced ",
];

pub(super) fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

pub(super) fn recipe(rng: &mut Rng) -> Recipe {
    let ingredient = |rng: &mut Rng| Ingredient {
        name: pick(rng, &TEXTS).to_owned(),
        grams: rng.bool().then(|| f64::from(rng.u32(..4000)) / 4.0),
    };
    Recipe {
        title: pick(rng, &TEXTS).to_owned(),
        minutes: rng.u32(1..=240),
        ingredients: (0..rng.usize(1..4)).map(|_| ingredient(rng)).collect(),
        difficulty: pick(rng, &[Difficulty::Easy, Difficulty::Medium, Difficulty::Hard]),
        vegetarian: rng.bool(),
        note: rng.bool().then(|| pick(rng, &TEXTS).to_owned()),
    }
}

pub(super) fn expr(rng: &mut Rng, depth: usize) -> Expr {
    if depth == 0 {
        return Expr::Literal { value: rng.i64(..) };
    }
    let (left, right) = (Box::new(expr(rng, depth - 1)), Box::new(expr(rng, 0)));
    if rng.bool() { Expr::Add { left, right } } else { Expr::Multiply { left, right } }
}

pub(super) fn any_json(rng: &mut Rng, depth: usize) -> Value {
    let text = |rng: &mut Rng| (0..rng.usize(..3)).map(|_| pick(rng, &TEXTS)).collect::<String>();
    match rng.u8(..if depth == 0 { 6 } else { 10 }) {
        0 => Value::Null,
        1 => rng.bool().into(),
        2 => rng.i64(..).into(),
        3 => rng.u64(..).into(),
        4 => f64::from_bits(rng.u64(..)).into(),
        5 => text(rng).into(),
        6 | 7 => (0..rng.usize(..4)).map(|_| any_json(rng, depth - 1)).collect(),
        _ => Value::Object((0..rng.usize(..4)).map(|_| (text(rng), any_json(rng, depth - 1))).collect()),
    }
}
