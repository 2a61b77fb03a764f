//! Turns a prompt's examples into earlier turns, written as the model is to write its own answer.

use serde_json::{Value, json};

use super::Job;
use crate::types::{Failure, Message, Prefix, Prompt, wrapping};

/// Puts them before the prompt's messages, and says how many messages that made.
#[cold]
pub(super) fn insert(job: &Job, prompt: &mut Prompt) -> Result<usize, Failure> {
    let mut turns = Vec::new();
    for (at, (input, output)) in std::mem::take(&mut prompt.examples).into_iter().enumerate() {
        let answer = output.and_then(|output| as_answer(job, output)).map_err(|why| {
            Failure::config(format!("example {} of the prompt does not fit the call's output: {why}", at + 1))
        })?;
        turns.extend([Message::user(input), Message::assistant(answer)]);
    }
    let count = turns.len();
    prompt.prefix = prompt.prefix.map(|prefix| match prefix.messages {
        0 => Prefix::of_all(&turns),
        messages => Prefix { messages: messages + count, ..prefix },
    });
    prompt.messages.splice(..0, turns);
    Ok(count)
}

fn as_answer(job: &Job, output: Value) -> Result<String, String> {
    let Some(schema) = &job.schema else {
        return Ok(if let Value::String(text) = output { text } else { output.to_string() });
    };
    let is_wrapped = wrapping::is_needed(schema.shape.original());
    let answer = if is_wrapped { json!({ wrapping::KEY: output }) } else { output }.to_string();
    schema.reader.read(&answer, false).map_err(|invalid| invalid.summary())?;
    Ok(answer)
}
