//! The most that an expression can be, while some arrays' lengths are known only to lie between 0 and a bound.
//!
//! This is interval arithmetic. It lets a forecast cover a step that is sized by a select's result.

use super::arithmetic::{Arithmetic, Leaf, Node, apply};
use crate::element::Exact;
use crate::error::Result;
use crate::message::invalid;

/// The least and the greatest value.
pub(super) type Interval = [Exact; 2];

const ZERO: Exact = Exact::Integer(0);
const ONE: Exact = Exact::Integer(1);

pub(super) fn upper_bound(
    expression: &Arithmetic,
    interval_of: &dyn Fn(&Leaf) -> Option<Interval>,
) -> Result<Exact> {
    let [_, greatest] = interval(&expression.root, interval_of).ok_or_else(|| {
        invalid!("{expression} has no upper bound over the lengths that its arrays can have")
    })?;
    Ok(greatest)
}

fn interval(node: &Node, interval_of: &dyn Fn(&Leaf) -> Option<Interval>) -> Option<Interval> {
    match node {
        Node::Number(number) => Some([*number; 2]),
        Node::Leaf(leaf) => interval_of(leaf),
        Node::Apply(operator, both) => {
            combine(operator, interval(&both[0], interval_of)?, interval(&both[1], interval_of)?)
        }
    }
}

fn combine(operator: &str, a: Interval, b: Interval) -> Option<Interval> {
    let holds_zero = b[0].float() <= 0.0 && 0.0 <= b[1].float();
    match operator {
        _ if a[0] == a[1] && b[0] == b[1] => Some([apply(operator, a[0], b[0])?; 2]),
        "<" | "<=" | ">" | ">=" | "==" | "!=" => Some([ZERO, ONE]),
        "round_up" => combine("*", combine("ceil_div", a, b)?, b),
        // A remainder has the dividend's sign, and is smaller than both operands.
        "%" => {
            let divisor = apply("max", b[1], apply("-", ZERO, b[0])?)?;
            Some([apply("min", a[0], ZERO)?, apply("min", apply("max", a[1], ZERO)?, divisor)?])
        }
        // A division by zero fails the call. Of the other integers, 1 and -1 give the largest quotients.
        "/" | "ceil_div" if holds_zero => {
            let [Exact::Integer(least), Exact::Integer(greatest)] = b else { return None };
            let divisors = [least, -1, 1, greatest].into_iter();
            let divisors = divisors.filter(|own| *own != 0 && (least..=greatest).contains(own));
            extremes(operator, a, &Vec::from_iter(divisors.map(Exact::Integer)))
        }
        _ => extremes(operator, a, &b),
    }
}

/// The interval of an operator that is monotonic in each operand, and so has its extremes at their ends.
fn extremes(operator: &str, a: Interval, b: &[Exact]) -> Option<Interval> {
    let mut results = b.iter().flat_map(|&b| a.map(|a| apply(operator, a, b)));
    let first = results.next()??;
    results.try_fold([first; 2], |[least, greatest], result| {
        Some([apply("min", least, result?)?, apply("max", greatest, result?)?])
    })
}
