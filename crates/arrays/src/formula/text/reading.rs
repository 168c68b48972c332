//! What a text says of its arrays, for a caller that must read them before the check.

use super::TextFormula;
use crate::syntax::SyntaxKind;

impl TextFormula {
    /// Whether this name is a factor of `@` or `dot`, or has its rows or columns taken, and so may stand for a matrix.
    pub fn may_be_matrix(&self, name: &str) -> bool {
        let tree = &self.statements.tree;
        let is_it =
            |&factor: &usize| matches!(&tree[factor].kind, SyntaxKind::Name(own) if own == name);
        tree.iter().any(|expression| match &expression.kind {
            SyntaxKind::Binary("@", factors) => factors.iter().any(is_it),
            SyntaxKind::Call(function, factors) => {
                let name = function.of(&self.text);
                let takes_lines = name.starts_with("row_") || name.starts_with("column_");
                (name == "dot" || takes_lines) && factors.iter().any(is_it)
            }
            _ => false,
        })
    }

    /// The constants that the text uses, such as `pi`.
    pub fn constants(&self) -> impl Iterator<Item = &str> {
        let constants = self.statements.tree.iter().filter(|own| own.is_constant(&self.text));
        constants.map(|own| own.span.of(&self.text))
    }

    /// The first part of the text that takes or gives places in an array, and so means something else once
    /// rows are left out.
    pub fn first_use_of_places(&self) -> Option<&str> {
        let (statements, mut is_mask) = (&self.statements, Vec::<bool>::new());
        for (position, expression) in statements.tree.iter().enumerate() {
            is_mask.push(match &expression.kind {
                SyntaxKind::Name(name) => {
                    statements.value_of(name, position).is_some_and(|value| is_mask[value])
                }
                SyntaxKind::Binary("<" | "<=" | ">" | ">=" | "==" | "!=", _) => true,
                SyntaxKind::Binary("&" | "|" | "^", [a, b]) => is_mask[*a] && is_mask[*b],
                SyntaxKind::Unary("~", of) => is_mask[*of],
                SyntaxKind::Index([of, index]) if is_mask[*index] => is_mask[*of],
                SyntaxKind::Index(_) | SyntaxKind::Slice(..) => {
                    return Some(expression.span.of(&self.text));
                }
                SyntaxKind::Call(name, _) => match name.of(&self.text) {
                    "argmin" | "argmax" | "argsort" | "scatter" | "searchsorted"
                    | "searchsorted_right" => {
                        return Some(expression.span.of(&self.text));
                    }
                    name => matches!(name, "isnan" | "bool"),
                },
                _ => false,
            });
        }
        None
    }
}
