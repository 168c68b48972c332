//! Cuts a text into numbers, names and marks.

use super::tree::Span;
use crate::error::Result;

/// Marks of two characters stand first, so that they are tried first.
const MARKS: [&str; 26] = [
    "**", "//", "<=", ">=", "==", "!=", "<", ">", "+", "-", "*", "/", "%", "@", "&", "|", "^", "~",
    "(", ")", "[", "]", ",", ":", ";", "=",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token<'a> {
    Number,
    Name(&'a str),
    Mark(&'static str),
    End,
}

/// The tokens of a text. The last is [`Token::End`].
pub(super) fn tokens(text: &str) -> Result<Vec<(Token<'_>, Span)>> {
    let (mut all, mut rest) = (Vec::new(), text.trim_start());
    while let Some(first) = rest.chars().next() {
        let start = text.len() - rest.len();
        let span = |len: usize| Span { start, end: start + len };
        let (token, len) = if rest.trim_start_matches('.').starts_with(|c: char| c.is_ascii_digit())
        {
            let len = number_len(rest);
            if rest[..len].parse::<f64>().is_err() {
                return Err(span(len).error(text, "this is no number"));
            }
            (Token::Number, len)
        } else if first.is_alphabetic() || first == '_' {
            let len = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
            (Token::Name(&rest[..len]), len)
        } else if first == '`' {
            let (name, _) = (rest[1..].split_once('`'))
                .filter(|(name, _)| !name.is_empty() && !name.contains(char::is_control))
                .ok_or_else(|| span(1).error(text, "a name and a closing ` are wanted after `"))?;
            (Token::Name(name), name.len() + 2)
        } else if let Some(mark) = MARKS.iter().find(|mark| rest.starts_with(**mark)) {
            (Token::Mark(mark), mark.len())
        } else {
            let problem = match first {
                '.' => "a point has no meaning here; write sum(x) for x.sum() or np.sum(x)",
                _ => "this character has no meaning here",
            };
            return Err(span(first.len_utf8()).error(text, problem));
        };
        all.push((token, span(len)));
        rest = rest[len..].trim_start();
    }
    let end = text.trim_end().len();
    all.push((Token::End, Span { start: end, end }));
    Ok(all)
}

/// The length of the word that a number begins, with its point and its exponent's sign.
fn number_len(text: &str) -> usize {
    let belongs = |&(place, c): &(usize, char)| {
        c.is_ascii_alphanumeric()
            || "._".contains(c)
            || ("+-".contains(c) && text[..place].ends_with(['e', 'E']))
    };
    text.char_indices().take_while(belongs).count()
}
