//! Builds the tree, with Python's precedence.

use super::tokens::{Token, tokens};
use super::tree::{Expression, Span, Statements, SyntaxKind, Tree};
use crate::error::{Error, Result};

/// The operators between two operands, from the loosest to the tightest. Signs and then `**` follow.
const LEVELS: [&[&str]; 6] = [
    &["<=", ">=", "==", "!=", "<", ">"],
    &["|"],
    &["^"],
    &["&"],
    &["+", "-"],
    &["*", "/", "//", "%", "@"],
];

/// How deep brackets and powers may nest. It bounds the parser's stack.
const DEEPEST: usize = 256;

/// Parses one expression, which is the last of the tree.
pub(crate) fn parse_expression(text: &str) -> Result<Tree> {
    let mut parser = Parser::new(text)?;
    parser.expression(0)?;
    parser.end().map(|()| parser.tree)
}

/// Parses `name = value; ...; result, ...`.
pub(crate) fn parse_formula(text: &str) -> Result<Statements> {
    let (mut parser, mut named) = (Parser::new(text)?, Vec::new());
    while let [(Token::Name(name), _), (Token::Mark("="), _), ..] = parser.tokens[parser.next..] {
        parser.next += 2;
        named.push((name.to_owned(), parser.expression(0)?));
        if !parser.eat(";") {
            return Err(parser.error("; and then a result are wanted after a named value"));
        }
    }
    let mut results = vec![parser.expression(0)?];
    while parser.eat(",") {
        results.push(parser.expression(0)?);
    }
    parser.eat(";");
    parser.end().map(|()| Statements { tree: parser.tree, named, results })
}

struct Parser<'a> {
    text: &'a str,
    tokens: Vec<(Token<'a>, Span)>,
    next: usize,
    depth: usize,
    tree: Tree,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str) -> Result<Self> {
        Ok(Self { text, tokens: tokens(text)?, next: 0, depth: 0, tree: Vec::new() })
    }

    fn peek(&self) -> Token<'a> {
        self.tokens[self.next].0
    }

    fn error(&self, problem: &str) -> Error {
        self.tokens[self.next].1.error(self.text, problem)
    }

    fn eat(&mut self, mark: &'static str) -> bool {
        let is_there = self.peek() == Token::Mark(mark);
        self.next += usize::from(is_there);
        is_there
    }

    fn expect(&mut self, mark: &'static str) -> Result<()> {
        if self.eat(mark) { Ok(()) } else { Err(self.unexpected(&format!("{mark:?} is wanted"))) }
    }

    fn end(&self) -> Result<()> {
        if self.peek() == Token::End {
            Ok(())
        } else {
            Err(self.unexpected("an operator is wanted"))
        }
    }

    /// An error for a token that cannot follow an operand, with advice for habits from other languages.
    fn unexpected(&self, problem: &str) -> Error {
        self.error(match self.peek() {
            Token::Name("and" | "or") => "write (a) & (b) for and, and (a) | (b) for or",
            Token::Name("if") => "write where(condition, a, b) for a choice",
            Token::Mark("=") => "write == to compare; arguments have no names",
            _ => problem,
        })
    }

    /// Adds an expression that reaches from the token `first` to the one just read.
    fn add(&mut self, first: usize, kind: SyntaxKind) -> usize {
        let span = self.tokens[first].1.to(self.tokens[self.next - 1].1);
        self.tree.push(Expression { kind, span });
        self.tree.len() - 1
    }

    /// An expression whose operators are at least as tight as those of this level.
    fn expression(&mut self, loosest: usize) -> Result<usize> {
        let (first, mut has_compared) = (self.next, false);
        let mut left = self.signed()?;
        while let Token::Mark(mark) = self.peek()
            && let Some(level) = LEVELS.iter().position(|marks| marks.contains(&mark))
            && level >= loosest
        {
            if level == 0 && std::mem::replace(&mut has_compared, true) {
                return Err(self.error(
                    "comparisons do not chain; write one for each, in parentheses if & or | joins them",
                ));
            }
            self.next += 1;
            let right = self.expression(level + 1)?;
            left = self.add(first, SyntaxKind::Binary(mark, [left, right]));
        }
        Ok(left)
    }

    fn signed(&mut self) -> Result<usize> {
        self.depth += 1;
        if self.depth > DEEPEST {
            return Err(self.error(&format!("the text nests more than {DEEPEST} deep")));
        }
        let mut signs = Vec::new();
        while let Token::Mark(sign @ ("-" | "+" | "~")) = self.peek() {
            signs.push((self.next, sign));
            self.next += 1;
        }
        let first = self.next;
        let mut operand = self.operand()?;
        while self.eat("[") {
            let kind = self.subscript(operand)?;
            operand = self.add(first, kind);
        }
        if self.eat("**") {
            let exponent = self.signed()?;
            operand = self.add(first, SyntaxKind::Binary("**", [operand, exponent]));
        }
        for (first, sign) in signs.into_iter().rev() {
            operand = self.add(first, SyntaxKind::Unary(sign, operand));
        }
        self.depth -= 1;
        Ok(operand)
    }

    fn operand(&mut self) -> Result<usize> {
        let (first, (token, span)) = (self.next, self.tokens[self.next]);
        if !matches!(token, Token::Number | Token::Name(_) | Token::Mark("(" | "[")) {
            return Err(self.error("a number or a name is wanted"));
        }
        self.next += 1;
        let kind = match token {
            Token::Number => SyntaxKind::Number(span),
            Token::Name(_) if self.eat("(") => SyntaxKind::Call(span, self.items(")")?),
            Token::Name(name) => SyntaxKind::Name(name.to_owned()),
            Token::Mark("[") => SyntaxKind::List(self.items("]")?),
            _ => match self.items(")")? {
                one if one.len() == 1 && self.tokens[self.next - 2].0 != Token::Mark(",") => {
                    return Ok(one[0]);
                }
                items => SyntaxKind::List(items),
            },
        };
        Ok(self.add(first, kind))
    }

    /// Expressions with commas between them, and the closing bracket.
    fn items(&mut self, closing: &'static str) -> Result<Vec<usize>> {
        let mut items = Vec::new();
        while !self.eat(closing) {
            items.push(self.expression(0)?);
            if !self.eat(",") {
                self.expect(closing)?;
                break;
            }
        }
        Ok(items)
    }

    /// An index or a slice, and the closing bracket.
    fn subscript(&mut self, array: usize) -> Result<SyntaxKind> {
        let (mut parts, mut colons) = ([None; 3], 0);
        loop {
            if self.peek() != Token::Mark(":") && (colons == 0 || self.peek() != Token::Mark("]")) {
                parts[colons] = Some(self.expression(0)?);
            }
            if colons == 2 || !self.eat(":") {
                break;
            }
            colons += 1;
        }
        self.expect("]")?;
        Ok(match (parts, colons) {
            ([Some(index), ..], 0) => SyntaxKind::Index([array, index]),
            _ => SyntaxKind::Slice(array, parts),
        })
    }
}
