//! A parsed text, and errors that point into it.

use std::fmt::Display;

use crate::error::Error;
use crate::message::invalid;

/// How many characters an error shows on each side of its place.
const SHOWN: usize = 60;

/// A range of a text's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn to(self, last: Self) -> Self {
        Self { start: self.start, end: last.end }
    }

    pub fn of(self, text: &str) -> &str {
        &text[self.start..self.end]
    }

    /// The problem, followed by its column, its line of the text, and a mark under the place.
    pub fn describe(self, text: &str, problem: impl Display) -> String {
        let line_start = text[..self.start].rfind('\n').map_or(0, |end| end + 1);
        let printable = |part: &str| {
            let line = part.lines().next().unwrap_or_default().chars();
            Vec::from_iter(line.map(|c| if c.is_control() { ' ' } else { c }))
        };
        let (before, rest) =
            (printable(&text[line_start..self.start]), printable(&text[self.start..]));
        let marked = printable(self.of(text)).len().clamp(1, SHOWN);
        let line = match text.trim_end().contains('\n') {
            true => format!("line {}, ", text[..self.start].matches('\n').count() + 1),
            false => String::new(),
        };
        let shown = &before[before.len().saturating_sub(SHOWN)..];
        format!(
            "{problem}, at {line}column {}:\n  {}\n  {}{}",
            before.len() + 1,
            String::from_iter(shown.iter().chain(rest.iter().take(marked + SHOWN))),
            " ".repeat(shown.len()),
            "^".repeat(marked)
        )
    }

    pub fn error(self, text: &str, problem: impl Display) -> Error {
        invalid!("{}", self.describe(text, problem))
    }
}

/// The expressions of a text. Each comes after its parts, which it names by their positions here.
pub(crate) type Tree = Vec<Expression>;

#[derive(Clone, Debug)]
pub(crate) struct Expression {
    pub kind: SyntaxKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub(crate) enum SyntaxKind {
    /// A number's digits.
    Number(Span),
    Name(String),
    Unary(&'static str, usize),
    Binary(&'static str, [usize; 2]),
    /// A function's name, and its arguments.
    Call(Span, Vec<usize>),
    /// `array[index]`
    Index([usize; 2]),
    /// `array[start:stop:step]`
    Slice(usize, [Option<usize>; 3]),
    /// `[a, b]` or `(a, b)`
    List(Vec<usize>),
}

/// A whole formula.
#[derive(Clone, Debug)]
pub(crate) struct Statements {
    pub tree: Tree,
    /// Each `name = value`, in order. The name holds for the expressions that come after the value.
    pub named: Vec<(String, usize)>,
    pub results: Vec<usize>,
}

impl Statements {
    /// The value that a name has at this position of the tree, if the text gives it one.
    pub fn value_of(&self, name: &str, position: usize) -> Option<usize> {
        let named = self.named.iter().rfind(|(known, value)| known == name && *value < position);
        named.map(|&(_, value)| value)
    }
}
