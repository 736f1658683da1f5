//! Keeps a write that asks a question alive between the requests of a stateless client.
//!
//! The write moves to a task of its own, and the request is answered with the question. The repeated
//! request finds the task, hands it the answer, and waits for it in turn.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures::FutureExt;
use tokio::task::JoinHandle;
use tokio::time::sleep;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use super::waiting::{Seat, WaitingRoom};
use super::{Server, Target};
use crate::context::{ANSWER_DEADLINE, Round, not_answered_in_time};
use crate::error::Kind;
use crate::{Context, Error, JsonObject, Result, ResultExt, ToolOutput, code, lock, random_id};

/// How far one request has taken a call.
pub(crate) enum Step {
    Done(ToolOutput),
    /// The questions, and the state that the client is to send back with its answers.
    InputRequired(JsonObject),
}

#[derive(Default)]
pub(super) struct Suspensions {
    by_id: Arc<Mutex<HashMap<String, Suspended>>>,
    tasks: TaskTracker,
}

struct Suspended {
    write: RunningWrite,
    _seat: Seat,
    _expiry: AbortOnDropHandle<()>,
}

struct RunningWrite {
    /// That of the request which began it.
    context: Context,
    /// That of all its requests, since it keeps their answers.
    weight: usize,
    task: JoinHandle<Result<ToolOutput>>,
}

impl Server {
    /// Takes a call as far as this request can: to its end, or to its next question.
    pub(crate) async fn step(
        &self,
        target: Target<'_>,
        arguments: Result<JsonObject>,
        context: &Context,
    ) -> Result<Step> {
        match (target, context.round()) {
            (Target::Tool(name), Some(round)) => {
                Box::pin(self.step_tool(name, arguments, context, round)).await
            }
            _ => conclude(self.call(target, arguments, context).await, context),
        }
    }

    async fn step_tool(
        &self,
        name: &str,
        mut arguments: Result<JsonObject>,
        context: &Context,
        round: &Round,
    ) -> Result<Step> {
        // An answer goes round the pipeline, and its caller may have been shut out since the question.
        if round.suspended_call(context.caller().id()).is_some() {
            arguments = self.check_admitted(context).await.and(arguments);
        }
        if arguments.is_ok()
            && let Some(mut write) = self.0.suspensions.take(context, round).await?
        {
            write
                .round()
                .inspect(|earlier| earlier.continue_with(context));
            write.weight += context.weight();
            return self.attend(write, context).await;
        }
        let (server, name, own) = (self.clone(), name.to_owned(), context.clone());
        let mut work =
            async move { server.call(Target::Tool(&name), arguments, &own).await }.boxed();
        tokio::select! {
            biased;
            result = &mut work => return conclude(result, context),
            () = round.needs_suspending() => {}
        }
        let own = context.clone();
        let task = self.0.suspensions.tasks.spawn(work.inspect(move |_| {
            // Its own request would have done this, and has been answered already.
            if own.round().is_some_and(Round::was_suspended) {
                own.abandon();
            }
        }));
        let write = RunningWrite {
            context: context.clone(),
            weight: context.weight(),
            task,
        };
        self.attend(write, context).await
    }

    /// Waits until the write ends or has a question.
    async fn attend(&self, mut write: RunningWrite, request: &Context) -> Result<Step> {
        let context = write.context.clone();
        let round = context
            .round()
            .or_fail(code::INTERNAL_ERROR, "The call has no rounds")?;
        loop {
            tokio::select! {
                biased;
                ended = &mut write.task => {
                    return ended.or_fail(code::INTERNAL_ERROR, "The call was lost")?.map(Step::Done);
                }
                () = request.cancelled(), if !context.is_cancelled() => match request.is_abandoned() {
                    true => context.abandon(),
                    false => context.cancel(),
                },
                () = round.needs_suspending(), if !context.is_cancelled() => {
                    let Some(seat) = self.0.waiting.enter(context.caller(), write.weight) else {
                        round.end_questions(WaitingRoom::full);
                        continue;
                    };
                    return self.0.suspensions.suspend(write, round, seat).map(Step::InputRequired);
                }
            }
        }
    }
}

fn conclude(result: Result<ToolOutput>, context: &Context) -> Result<Step> {
    match (result, context.round()) {
        (Err(error), Some(round)) if error.kind() == Kind::AnotherRound => round
            .input_required(context.caller().id(), None)
            .map(Step::InputRequired),
        (result, _) => result.map(Step::Done),
    }
}

impl Suspensions {
    fn suspend(&self, write: RunningWrite, round: &Round, seat: Seat) -> Result<JsonObject> {
        let asking = random_id().and_then(|id| {
            let questions = round.input_required(write.context.caller().id(), Some(&id))?;
            Ok((id, questions))
        });
        let (id, questions) = asking.inspect_err(|_| round.end_questions(Error::cancelled))?;
        let (table, key) = (Arc::clone(&self.by_id), id.clone());
        let expiry = tokio::spawn(async move {
            sleep(ANSWER_DEADLINE).await;
            let expired = lock(&table).remove(&key);
            expired.inspect(|expired| expired.write.end_questions(not_answered_in_time));
        });
        let suspended = Suspended {
            write,
            _seat: seat,
            _expiry: AbortOnDropHandle::new(expiry),
        };
        lock(&self.by_id).insert(id, suspended);
        Ok(questions)
    }

    /// The write that this request has answers for, if it waits here. Its caller may have lost a
    /// scope meanwhile.
    async fn take(&self, request: &Context, round: &Round) -> Result<Option<RunningWrite>> {
        let caller = request.caller();
        let is_here = |id: &String| {
            let table = lock(&self.by_id);
            (table.get(id)).is_some_and(|it| caller.has_the_rights_of(it.write.context.caller()))
        };
        let Some(id) = round.suspended_call(caller.id()).filter(is_here) else {
            return Ok(None);
        };
        round.use_up(caller.id()).await?;
        Ok(lock(&self.by_id)
            .remove(&id)
            .map(|suspended| suspended.write))
    }

    pub(super) async fn close(&self) {
        let stopping = || {
            Error::new(
                code::UNANSWERED,
                "The server stopped before the client answered",
            )
        };
        for (_, suspended) in std::mem::take(&mut *lock(&self.by_id)) {
            suspended.write.end_questions(stopping);
        }
        self.tasks.close();
        self.tasks.wait().await;
    }
}

impl RunningWrite {
    fn round(&self) -> Option<&Round> {
        self.context.round()
    }

    fn end_questions(&self, why: fn() -> Error) {
        self.round().inspect(|round| round.end_questions(why));
    }
}
