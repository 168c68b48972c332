//! Arithmetic over sizes and parameters. Integers are exact, and never wrap.

use std::cmp::Ordering;
use std::fmt;

use serde::Deserialize;
use toml::Value;

use crate::element::{Exact, parse_number};
use crate::error::{Error, Result};
use crate::message::{ensure, invalid};
use crate::parameter::Parameter;

/// The operators, from the loosest to the tightest. `<=` stands before `<`, so that it is tried first.
const OPERATORS: [&[&str]; 3] =
    [&["<=", ">=", "==", "!=", "<", ">"], &["+", "-"], &["*", "/", "%"]];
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
                Parser(text).whole().map_err(|error| error.within(format_args!("`{text}`")))?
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

/// Holds the text that has not been read yet.
struct Parser<'a>(&'a str);

impl<'a> Parser<'a> {
    fn whole(mut self) -> Result<Node> {
        ensure!(self.0.len() <= LONGEST, "it is longer than {LONGEST} characters");
        let root = self.operation(0)?;
        ensure!(self.0.trim().is_empty(), "an operator is wanted before {:?}", self.0.trim());
        Ok(root)
    }

    fn eat(&mut self, mark: &str) -> bool {
        self.0.trim_start().strip_prefix(mark).map(|rest| self.0 = rest).is_some()
    }

    fn expect(&mut self, mark: &str) -> Result<()> {
        ensure!(self.eat(mark), "{mark:?} is wanted before {:?}", self.0.trim());
        Ok(())
    }

    fn operation(&mut self, level: usize) -> Result<Node> {
        let Some(operators) = OPERATORS.get(level) else { return self.operand() };
        let mut left = self.operation(level + 1)?;
        let mut count = 0;
        while let Some(operator) = operators.iter().find(|mark| self.eat(mark)) {
            count += 1;
            ensure!(level > 0 || count == 1, "comparisons do not chain; write one for each");
            left = Node::Apply(operator, Box::new([left, self.operation(level + 1)?]));
        }
        Ok(left)
    }

    /// A name, or a number with its exponent's sign.
    fn word(&mut self) -> Result<&'a str> {
        let text = self.0.trim_start();
        let is_number = text.starts_with(|c: char| c.is_ascii_digit());
        let belongs = |&(place, c): &(usize, char)| {
            c.is_ascii_alphanumeric()
                || c == '_'
                || is_number
                    && (c == '.' || "+-".contains(c) && text[..place].ends_with(['e', 'E']))
        };
        let (word, rest) = text.split_at(text.char_indices().take_while(belongs).count());
        ensure!(!word.is_empty(), "a number or a name is wanted before {text:?}");
        self.0 = rest;
        Ok(word)
    }

    fn operand(&mut self) -> Result<Node> {
        if self.eat("-") {
            return Ok(Node::Apply(
                "-",
                Box::new([Node::Number(Exact::Integer(0)), self.operand()?]),
            ));
        }
        let node = if self.eat("(") {
            self.operation(0)?
        } else {
            let word = self.word()?;
            if word.starts_with(|c: char| c.is_ascii_digit()) {
                ensure!(word.parse::<f64>().is_ok(), "{word} is no number");
                let integer = word.parse().map(Exact::Integer);
                return integer.or_else(|_| parse_number(word).map(Exact::Float)).map(Node::Number);
            } else if !self.eat("(") {
                return Ok(Node::Leaf(Leaf::Name(word.to_owned())));
            } else if word == "len" {
                Node::Leaf(Leaf::Len(self.word()?.to_owned()))
            } else {
                let function = FUNCTIONS.iter().find(|known| **known == word);
                let function = function.ok_or_else(|| {
                    invalid!("{word} is not one of len, {}", FUNCTIONS.join(", "))
                })?;
                let first = self.operation(0)?;
                self.expect(",")?;
                Node::Apply(function, Box::new([first, self.operation(0)?]))
            }
        };
        self.expect(")").map(|()| node)
    }
}
