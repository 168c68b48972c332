//! Keeps the names in a user's code apart from those of our kernels.

use std::collections::BTreeSet;

/// Rewrites the user's code so that the library's blocks can follow it: identifiers that clash with
/// the blocks' are renamed, and the user's macros are undefined at its end.
pub(super) fn kept_apart(users: &str, ours: &str) -> String {
    if users.is_empty() {
        return String::new();
    }
    let taken: BTreeSet<&str> = ours.lines().filter_map(name_declared_in).collect();
    let renamed: BTreeSet<&str> = words(users).filter(|word| taken.contains(word)).collect();
    let macros = users.lines().filter_map(|line| {
        let mut directive = words(line.trim_start().strip_prefix('#')?);
        directive.next().filter(|word| *word == "define").and(directive.next())
    });
    let before = renamed.iter().map(|name| format!("#define {name} users_{name}\n"));
    let after = renamed.iter().copied().chain(macros).map(|name| format!("#undef {name}\n"));
    before.chain([users.to_owned()]).chain(after).collect()
}

fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// Our files are formatted, so a function, type or constant is named in a line that is not indented.
fn name_declared_in(line: &str) -> Option<&str> {
    let head = line.split(['(', '{', '=', ';']).next()?;
    let name = words(head).next_back().filter(|name| !["struct", "union"].contains(name));
    name.filter(|_| !line.starts_with([' ', '#', '/']))
}
