//! The calls of `generate_series` whose rows are the same in every version of it.
//!
//! Old versions, the one in rusqlite among them, take a negative step to reverse the range, start
//! from 0 if no start is given, and wrap around at the largest integer.

use sqlite3_parser::ast::{Expr, Literal, Operator};

pub(crate) const NAME: &str = "generate_series";

const MAX_BOUND: u64 = 10_u64.pow(18);
const MAX_STEP: u64 = 1 << 32;
const MAX_FACTORS: usize = 8;

pub(crate) fn counts_up(arguments: &[Expr<'_>]) -> bool {
    let (bounds, step) = arguments.split_at(arguments.len().min(2));
    let is_positive = |step| matches!(product(step, MAX_FACTORS), Some(1..=MAX_STEP));
    !bounds.is_empty() && !bounds.iter().any(is_huge) && step.iter().all(is_positive)
}

fn is_huge(mut bound: &Expr<'_>) -> bool {
    while let Expr::Unary(_, inner) = bound {
        bound = inner;
    }
    matches!(bound, Expr::Literal(Literal::Numeric(_)))
        && product(bound, 1).is_none_or(|number| number > MAX_BOUND)
}

/// The value of `7`, or of `24 * 60 * 60`.
fn product(expr: &Expr<'_>, factors: usize) -> Option<u64> {
    let factors = factors.checked_sub(1)?;
    if let Expr::Binary(left, Operator::Multiply, right) = expr {
        product(left, factors)?.checked_mul(product(right, factors)?)
    } else if let Expr::Literal(Literal::Numeric(number)) = expr {
        number.parse().ok()
    } else {
        None
    }
}
