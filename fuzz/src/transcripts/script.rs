//! What a client will do: the steps of a transcript, as an input has changed them.

use grove_conformance::outline::{Act, Exchange, Outline, Step};
use grove_mcp::{ArgumentFuzzer, Rule};
use serde_json::{Value, json};

use super::{catalog, values};
use crate::dice::Dice;
use crate::subject::Subject;

const MAX_MUTATIONS: usize = 24;
/// A long case is cut to a stretch of this many steps, after its sign-in, to keep runs quick.
const MAX_STEPS: usize = 12;

const METHODS: [&str; 10] = [
    "ping",
    "tools/list",
    "prompts/list",
    "prompts/get",
    "resources/list",
    "resources/read",
    "completion/complete",
    "initialize",
    "server/discover",
    "",
];
const STATUSES: [u16; 12] = [200, 201, 204, 302, 304, 400, 401, 403, 404, 409, 429, 500];

#[derive(Debug)]
pub(super) struct Script {
    /// For the `write` tier.
    pub(super) rule: Rule,
    /// Revision 2026-07-28, or else 2025-11-25.
    pub(super) is_modern: bool,
    pub(super) can_be_asked: bool,
    /// Whether another user of mycelium has signed in before.
    pub(super) has_neighbour: bool,
    pub(super) failing_commands: u64,
    pub(super) moves: Vec<Move>,
}

#[derive(Clone, Debug)]
pub(super) struct Move {
    pub(super) step: Step,
    /// In place of a fresh one.
    pub(super) id: Option<Value>,
    pub(super) then: Then,
    /// The user's answer, if they are asked.
    pub(super) answer: Value,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Then {
    Wait,
    GoOn,
    Cancel,
}

impl From<Step> for Move {
    fn from(step: Step) -> Self {
        Self {
            step,
            id: None,
            then: Then::Wait,
            answer: json!({"action": "decline"}),
        }
    }
}

impl Script {
    pub(super) fn of(steps: impl IntoIterator<Item = Step>) -> Self {
        Self {
            rule: Rule::Allow,
            is_modern: false,
            can_be_asked: false,
            has_neighbour: false,
            failing_commands: 0,
            moves: steps.into_iter().map(Move::from).collect(),
        }
    }

    pub(super) fn mutated(subject: Subject, case: &Outline, dice: &mut Dice<'_>) -> Self {
        let mut script = Self {
            rule: dice.pick(&[
                Rule::Allow,
                Rule::Allow,
                Rule::Confirm,
                Rule::Ask,
                Rule::Deny,
            ]),
            is_modern: dice.once_in(2),
            can_be_asked: dice.once_in(2),
            has_neighbour: dice.once_in(3),
            ..Self::of(case.steps.iter().cloned())
        };
        if !dice.is_spent() {
            script.shorten(dice);
        }
        for _ in 0..MAX_MUTATIONS {
            if !dice.is_spent() && !script.moves.is_empty() {
                script.mutate(subject, dice);
            }
        }
        script
    }

    /// How many moves it takes to sign in.
    fn opening(&self) -> usize {
        let is_token = |it: &Move| matches!(it.step.act, Act::Token(_));
        self.moves.iter().position(is_token).map_or(0, |at| at + 1)
    }

    fn shorten(&mut self, dice: &mut Dice<'_>) {
        // The first two often make what the others work on.
        let kept = self.opening() + 2;
        if let Some(surplus) = self.moves.len().checked_sub(kept + MAX_STEPS) {
            self.moves.drain(kept..kept + dice.below(surplus + 1));
            self.moves.truncate(kept + MAX_STEPS);
        }
    }

    fn mutate(&mut self, subject: Subject, dice: &mut Dice<'_>) {
        // With its sign-in broken, a run reaches no tool.
        let first = if dice.once_in(8) {
            0
        } else {
            self.opening().min(self.moves.len() - 1)
        };
        let mut place = || first + dice.below(self.moves.len() - first);
        let (at, other) = (place(), place());
        match dice.below(16) {
            0 => _ = self.moves.remove(at),
            1 => self.moves.swap(at, other),
            2 => self.moves.insert(other, self.moves[at].clone()),
            3 => self.moves.insert(at, any_step(subject, dice).into()),
            4 | 5 => self
                .moves
                .insert(at + 1, self.moves[at].with_new_call(subject, dice)),
            6 => self.failing_commands |= 1 << dice.below(64),
            7 => self.moves[at].change_manner(dice),
            8..11 => self.moves[at].change_upstream(dice),
            _ => self.moves[at].change_request(dice),
        }
    }
}

impl Move {
    /// Any tool, with arguments from its schema, and this move's upstream replies.
    fn with_new_call(&self, subject: Subject, dice: &mut Dice<'_>) -> Self {
        let tools = catalog::of(subject);
        let tool = &tools[dice.below(tools.len())];
        let arguments = ArgumentFuzzer::arguments(&tool.input_schema, dice.bytes(48));
        let params = json!({"name": tool.name, "arguments": arguments});
        let mut new = self.clone();
        new.step.act = Act::Request("tools/call".to_owned(), params);
        new
    }

    fn change_manner(&mut self, dice: &mut Dice<'_>) {
        match dice.below(5) {
            0 => self.then = Then::GoOn,
            1 => self.then = Then::Cancel,
            2 => {
                let ids = [
                    json!(0),
                    json!(""),
                    json!("0"),
                    json!(u64::MAX),
                    json!(null),
                    json!(1.5),
                ];
                self.id = Some(dice.pick(&ids));
            }
            3 => self.answer = json!({"action": "accept"}),
            _ => values::mutate(&mut self.answer, dice),
        }
    }

    fn change_upstream(&mut self, dice: &mut Dice<'_>) {
        let chosen = dice.below(self.step.upstream.len());
        let Some(exchange) = self.step.upstream.get_mut(chosen) else {
            return self.change_request(dice);
        };
        match dice.below(8) {
            0 => exchange.status = dice.pick(&STATUSES),
            1 => {
                exchange.status = dice.pick(&STATUSES);
                exchange.response["body"] = json!({"message": "Not for {{credential}}"});
            }
            2 => values::mutate(&mut exchange.response["headers"], dice),
            _ => values::mutate(&mut exchange.response["body"], dice),
        }
    }

    fn change_request(&mut self, dice: &mut Dice<'_>) {
        match &mut self.step.act {
            Act::Request(method, params) => match (dice.below(16), params.get_mut("arguments")) {
                (0..12, Some(arguments)) => values::mutate(arguments, dice),
                (12, Some(Value::Object(arguments))) => {
                    let values = [json!(true), json!(false), json!("true"), json!(1)];
                    arguments.insert("confirm".to_owned(), dice.pick(&values));
                }
                (13, _) => *method = dice.pick(&METHODS).to_owned(),
                _ => values::mutate(params, dice),
            },
            Act::Http(exchange) => change_http(exchange, dice),
            Act::Token(token) => values::mutate_text(token, dice),
        }
    }
}

fn change_http(exchange: &mut Exchange, dice: &mut Dice<'_>) {
    match dice.below(4) {
        0 => values::mutate_text(&mut exchange.target, dice),
        1 => values::mutate(&mut exchange.request["headers"], dice),
        _ => values::mutate(&mut exchange.request["body"], dice),
    }
}

fn any_step(subject: Subject, dice: &mut Dice<'_>) -> Step {
    let case = &subject.cases()[dice.below(subject.cases().len())];
    dice.pick(&case.steps)
}
