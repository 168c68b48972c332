//! Arithmetic over sizes and parameters. Integers are exact and never wrap, and they divide as in C.

use std::cmp::Ordering;
use std::fmt;

use serde::Deserialize;
use toml::Value;

use crate::element::Exact;
use crate::error::{Error, Result};
use crate::message::{ensure, invalid};
use crate::parameter::Parameter;
use crate::syntax::{Expression, SyntaxKind, parse_expression};

const OPERATORS: [&str; 11] = ["<=", ">=", "==", "!=", "<", ">", "+", "-", "*", "/", "%"];
const FUNCTIONS: [&str; 4] = ["min", "max", "ceil_div", "round_up"];
const LONGEST: usize = 500;

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Arithmetic {
    text: String,
    /// The text, if it is one number in quotes.
    literal: Option<String>,
    pub(super) root: Node,
}

#[derive(Clone, Debug)]
pub(super) enum Node {
    Number(Exact),
    Leaf(Leaf),
    Apply(&'static str, Box<[Node; 2]>),
}

/// A value that an expression takes from the call.
#[derive(Clone, Debug)]
pub(super) enum Leaf {
    Name(String),
    /// `len(array)`
    Len(String),
}

impl TryFrom<Value> for Arithmetic {
    type Error = Error;

    fn try_from(value: Value) -> Result<Self> {
        let root = match &value {
            Value::Integer(integer) => Node::Number(Exact::Integer((*integer).into())),
            Value::Float(float) => Node::Number(Exact::Float(*float)),
            Value::String(text) => {
                read(text).map_err(|error| error.within(format_args!("`{text}`")))?
            }
            _ => return Err(invalid!("{value} must be a number, or arithmetic in quotes")),
        };
        let is_literal = |text: &&str| {
            text.parse::<f64>().is_ok() && text.contains(|c: char| c.is_ascii_digit())
        };
        let literal = value.as_str().map(str::trim).filter(is_literal).map(str::to_owned);
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        Ok(Self { text, literal, root })
    }
}

impl fmt::Display for Arithmetic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.text)
    }
}

impl Arithmetic {
    /// The name, if the expression is nothing but a name.
    pub fn as_name(&self) -> Option<&str> {
        if let Node::Leaf(Leaf::Name(name)) = &self.root { Some(name) } else { None }
    }

    pub fn leaves(&self) -> Vec<&Leaf> {
        let (mut leaves, mut open) = (Vec::new(), vec![&self.root]);
        while let Some(node) = open.pop() {
            match node {
                Node::Number(_) => {}
                Node::Leaf(leaf) => leaves.push(leaf),
                Node::Apply(_, operands) => open.extend(operands.iter()),
            }
        }
        leaves
    }

    /// The value for an argument or a parameter of some type. A lone number stays text, so that
    /// each of its digits counts when it is read as that type.
    pub fn argument(&self, value_of: &dyn Fn(&Leaf) -> Option<Exact>) -> Result<Parameter> {
        match &self.literal {
            Some(text) => Ok(text.as_str().into()),
            None => self.evaluate(value_of).map(Parameter::Number),
        }
    }

    pub fn evaluate(&self, value_of: &dyn Fn(&Leaf) -> Option<Exact>) -> Result<Exact> {
        fn evaluate(node: &Node, value_of: &dyn Fn(&Leaf) -> Option<Exact>) -> Option<Exact> {
            match node {
                Node::Number(number) => Some(*number),
                Node::Leaf(leaf) => value_of(leaf),
                Node::Apply(operator, both) => {
                    apply(operator, evaluate(&both[0], value_of)?, evaluate(&both[1], value_of)?)
                }
            }
        }
        evaluate(&self.root, value_of)
            .ok_or_else(|| invalid!("{self} overflows, underflows or divides by zero"))
    }
}

/// `None` if the result overflows, underflows or divides by zero.
pub(super) fn apply(operator: &str, a: Exact, b: Exact) -> Option<Exact> {
    let order = match (a.integer(), b.integer()) {
        (Some(a), Some(b)) => Some(a.cmp(&b)),
        _ => a.float().partial_cmp(&b.float()),
    };
    let holds = |test: fn(Ordering) -> bool| Some(Exact::Integer(order.is_some_and(test).into()));
    match (operator, a, b) {
        ("<", ..) => holds(Ordering::is_lt),
        ("<=", ..) => holds(Ordering::is_le),
        (">", ..) => holds(Ordering::is_gt),
        (">=", ..) => holds(Ordering::is_ge),
        ("==", ..) => holds(Ordering::is_eq),
        ("!=", ..) => holds(Ordering::is_ne),
        ("min" | "max", ..) if order.is_none() => Some(Exact::Float(f64::NAN)),
        ("min", ..) => Some(if order == Some(Ordering::Greater) { b } else { a }),
        ("max", ..) => Some(if order == Some(Ordering::Less) { b } else { a }),
        ("round_up", ..) => apply("*", apply("ceil_div", a, b)?, b),
        (_, Exact::Integer(a), Exact::Integer(b)) => Some(Exact::Integer(match operator {
            "+" => a.checked_add(b)?,
            "-" => a.checked_sub(b)?,
            "*" => a.checked_mul(b)?,
            "/" => a.checked_div(b)?,
            "%" => a.checked_rem(b)?,
            _ => a.checked_div(b)? + i128::from(a % b != 0 && (a < 0) == (b < 0)),
        })),
        _ => apply_to_floats(operator, a.float(), b.float()).map(Exact::Float),
    }
}

/// `None` for a division by zero, and where finite numbers give an infinity or vanish.
fn apply_to_floats(operator: &str, a: f64, b: f64) -> Option<f64> {
    let result = match operator {
        "+" => a + b,
        "-" => a - b,
        "*" => a * b,
        _ if b == 0.0 => return None,
        "/" => a / b,
        "%" => a % b,
        _ => apply_to_floats("/", a, b)?.ceil(),
    };
    let vanishes = matches!(operator, "*" | "/") && result == 0.0 && a != 0.0 && b != 0.0;
    let is_lost = a.is_finite() && b.is_finite() && (vanishes || !result.is_finite());
    (!is_lost).then_some(result)
}

fn read(text: &str) -> Result<Node> {
    ensure!(text.len() <= LONGEST, "it is longer than {LONGEST} characters");
    let mut nodes = Vec::new();
    for expression in parse_expression(text)? {
        nodes.push(node_of(text, expression, &nodes)?);
    }
    Ok(nodes.pop().expect("an expression is the last of its tree"))
}

/// `earlier` holds the node of each expression before this one.
fn node_of(text: &str, Expression { kind, span }: Expression, earlier: &[Node]) -> Result<Node> {
    let both = |operands: [usize; 2]| Box::new(operands.map(|place| earlier[place].clone()));
    Ok(match kind {
        SyntaxKind::Number(digits) => Node::Number(Exact::of_digits(digits.of(text))?),
        SyntaxKind::Name(name) => Node::Leaf(Leaf::Name(name)),
        SyntaxKind::Unary("-", operand) => {
            Node::Apply("-", Box::new([Node::Number(Exact::Integer(0)), earlier[operand].clone()]))
        }
        SyntaxKind::Binary(mark, operands) if OPERATORS.contains(&mark) => {
            Node::Apply(mark, both(operands))
        }
        SyntaxKind::Call(name, arguments) => {
            let word = name.of(text);
            match (FUNCTIONS.iter().find(|known| **known == word), &arguments[..]) {
                (Some(function), &[first, second]) => Node::Apply(function, both([first, second])),
                (Some(_), _) => return Err(span.error(text, format!("{word} takes two numbers"))),
                (None, _) if word != "len" => {
                    let known = FUNCTIONS.join(", ");
                    return Err(name.error(text, format!("{word} is not one of len, {known}")));
                }
                (None, &[array]) if let Node::Leaf(Leaf::Name(array)) = &earlier[array] => {
                    Node::Leaf(Leaf::Len(array.clone()))
                }
                (None, _) => return Err(span.error(text, "len takes the name of an array")),
            }
        }
        _ => {
            let problem = format!("a size has only the operators {}", OPERATORS.join(" "));
            return Err(span.error(text, problem));
        }
    })
}
