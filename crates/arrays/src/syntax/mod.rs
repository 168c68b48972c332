//! The one parser, for formulas and for the arithmetic in TOML. Its grammar is that of Python's
//! expressions. What the names and operators mean is left to those who read the tree.

mod parser;
mod tokens;
mod tree;

pub(crate) use parser::{parse_expression, parse_formula};
pub(crate) use tree::{Expression, Span, Statements, SyntaxKind};
