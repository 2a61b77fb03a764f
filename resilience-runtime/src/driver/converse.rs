//! The conversation with the models: a turn, its tools, the next turn, until there is an answer.

use resilience_policy::WhenBusy;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::Instant;

use super::accept::{self, Accepted};
use super::chain::{Chain, TargetId};
use super::journal::{self, Journal};
use super::{CallState, Job, tools, turn};
use crate::ErrorKind;
use crate::types::{Citation, Failure, Message, Part, Prompt, Role, WaitCause};
use crate::wire::{ChatRequest, ModelRequest, Reply, Stop, ToolSpec, ToolUse};

enum Turn {
    Answer(Accepted),
    Calls(Message),
}

/// What stays the same from one step to the next.
struct Conversation<'a> {
    job: &'a Job,
    tools: Vec<ToolSpec<'a>>,
    /// The journal's identity, from which the `Idempotency-Key` header derives.
    identity: Option<String>,
    /// The model that answered last, and so is asked first.
    preferred: TargetId,
    /// Of the earlier steps, on which the answer rests too.
    citations: Vec<Citation>,
}

pub(super) async fn converse(
    job: &Job,
    prompt: &mut Prompt,
    journal: Option<&mut Journal>,
    call_state: &mut CallState,
) -> Result<Accepted, Failure> {
    let _place = if enters_bulkhead_before_claim(job) { None } else { enter_bulkhead(job, call_state).await? };
    let identity = job.key.as_deref().map(|key| journal::identity(job, key));
    let mut conversation = Conversation {
        job,
        tools: tools::specs(&job.tools)?,
        identity,
        preferred: TargetId::default(),
        citations: Vec::new(),
    };
    // A journal can hold turns from when the function still had tools, and the model must hear of their effects.
    if !job.tools.is_empty() || journal.as_ref().is_some_and(|journal| !journal.history.turns.is_empty()) {
        return Box::pin(conversation.with_tools(prompt, journal, call_state)).await;
    }
    tools::check_choice(&job.policy().tool_choice, &job.tools)?;
    match conversation.step(prompt, ToolUse::default(), call_state).await? {
        Turn::Answer(answer) => Ok(answer),
        Turn::Calls(_) => Err(out_of_steps(job)),
    }
}

/// Whether the call already has its place in the bulkhead when the conversation begins.
pub(super) fn enters_bulkhead_before_claim(job: &Job) -> bool {
    job.key.is_some() && job.policy().cache.is_none()
}

pub(super) async fn enter_bulkhead(
    job: &Job,
    call_state: &mut CallState,
) -> Result<Option<OwnedSemaphorePermit>, Failure> {
    let Some(bulkhead) = &job.plan.bulkhead else { return Ok(None) };
    if let Some(place) = bulkhead.try_enter() {
        return Ok(Some(place));
    }
    let queued = job.in_time("queueing for the bulkhead", bulkhead.queue(job.policy().when_busy == WhenBusy::Wait));
    Box::pin(call_state.wait(WaitCause::Bulkhead, None, queued)).await?.map(Some)
}

impl Conversation<'_> {
    async fn with_tools(
        &mut self,
        prompt: &mut Prompt,
        journal: Option<&mut Journal>,
        call_state: &mut CallState,
    ) -> Result<Accepted, Failure> {
        tools::check_choice(&self.job.policy().tool_choice, &self.job.tools)?;
        let mut unkeyed = None;
        let journal = journal.unwrap_or_else(|| unkeyed.insert(Journal::unkeyed()));
        let prompt_length = prompt.messages.len();
        loop {
            // Each tool has a `timeout` of its own, which a built-in deadline must not cut short.
            self.job.deadline.extend(self.job.deadline.whole_length());
            turn::finish(self.job, journal, call_state).await?;
            self.job.deadline.renew(Instant::now());
            prompt.messages.truncate(prompt_length);
            journal.history.extend_transcript(&mut prompt.messages);
            let tool_use = tools::tool_use(self.job.policy(), journal.history.turns.len());
            match self.step(prompt, tool_use, call_state).await? {
                Turn::Answer(mut answer) => {
                    answer.generation.citations.splice(..0, self.citations.drain(..));
                    return Ok(answer);
                }
                // The model could not be given their results, so the tools do not run.
                Turn::Calls(_) if journal.history.turns.len() + 1 >= self.job.policy().max_steps as usize => {
                    return Err(out_of_steps(self.job));
                }
                Turn::Calls(message) => journal.begin_turn(message)?,
            }
        }
    }

    /// One model turn that is either a valid answer or a request for tools.
    async fn step(
        &mut self,
        prompt: &Prompt,
        tool_use: ToolUse<'_>,
        call_state: &mut CallState,
    ) -> Result<Turn, Failure> {
        let (job, policy) = (self.job, self.job.policy());
        let chat = ChatRequest {
            system: prompt.system.as_deref().or(policy.system.as_deref()),
            messages: &prompt.messages,
            prefix: prompt.prefix,
            parameters: &policy.parameters,
            output: job.schema.as_ref().map(|schema| &schema.shape),
            tools: &self.tools,
            tool_use,
        };
        let mut chain = Chain::new(job, ModelRequest::Chat(chat), self.identity.as_deref(), self.preferred, call_state);
        loop {
            let mut reply = chain.next_reply(call_state).await?;
            self.preferred = chain.current();
            if let Some(unmet) = tool_use.choice.and_then(|choice| tools::unmet(choice, &reply.calls)) {
                chain.refuse(reply.text, &unmet, call_state);
                continue;
            }
            if !reply.calls.is_empty() && !self.tools.is_empty() {
                self.citations.append(&mut reply.generation.citations);
                return Ok(Turn::Calls(calling(reply)));
            }
            if job.schema.is_some() && reply.answer_from > 0 {
                reply.text = reply.text.get(reply.answer_from..).unwrap_or_default().to_owned();
            }
            match accept::check(job, &reply.text, job.deadline.at(), call_state).await? {
                Ok(()) => return Ok(Turn::Answer(answering(reply, &policy.chain[self.preferred.0].label))),
                Err(invalid) => chain.refuse(reply.text, &invalid, call_state),
            }
        }
    }
}

fn calling(reply: Reply) -> Message {
    let text = (!reply.text.trim().is_empty()).then_some(Part::Text(reply.text));
    let parts = text.into_iter().chain(reply.calls.into_iter().map(Part::ToolCall)).collect();
    Message { role: Role::Assistant, parts, native: reply.native }
}

fn answering(reply: Reply, model: &str) -> Accepted {
    // What a provider attached to calls that we ignore must not be sent back without them.
    let native = reply.native.filter(|_| reply.calls.is_empty());
    let message = Message { native, ..Message::assistant(reply.text) };
    let truncated = matches!(reply.stop, Stop::Length);
    Accepted { model: model.to_owned(), message, truncated, reasoning: reply.reasoning, generation: reply.generation }
}

fn out_of_steps(job: &Job) -> Failure {
    let steps = job.policy().max_steps;
    let message =
        format!("the model still asked for tools on step {steps}, the last; raise `max_steps` if it needs more");
    Failure::new(ErrorKind::MaxSteps, message)
}
