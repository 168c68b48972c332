//! Keeps names apart: those in a user's code from ours, and those of one block's several instances.

use std::collections::BTreeSet;

/// Rewrites the user's code so that the library's blocks can follow it: identifiers that clash with
/// the blocks' are renamed, and the user's macros are undefined at its end.
pub(super) fn kept_apart(users: &str, ours: &str) -> String {
    if users.is_empty() {
        return String::new();
    }
    let taken: BTreeSet<&str> = ours.lines().filter_map(name_declared_in).collect();
    let renamed: BTreeSet<&str> = words(users).filter(|word| taken.contains(word)).collect();
    let macros = users.lines().filter_map(macro_defined_in);
    let before = renamed.iter().map(|name| format!("#define {name} users_{name}\n"));
    let after = renamed.iter().copied().chain(macros).map(|name| format!("#undef {name}\n"));
    before.chain([users.to_owned()]).chain(after).collect()
}

/// Our own code, with a suffix on each name that it declares. What stands in quotes stays as it is.
pub(super) fn with_suffix(ours: &str, suffix: &str) -> String {
    let declared = |line| macro_defined_in(line).or_else(|| name_declared_in(line));
    let declared: BTreeSet<&str> = ours.lines().filter_map(declared).collect();
    let (mut renamed, mut is_quoted) = (String::new(), false);
    for piece in ours.split_inclusive(ends_word) {
        let (word, end) = piece.split_at(piece.trim_end_matches(ends_word).len());
        renamed.extend([
            word,
            if !is_quoted && declared.contains(word) { suffix } else { "" },
            end,
        ]);
        is_quoted = end != "\n" && is_quoted != (end == "\"");
    }
    renamed
}

fn ends_word(c: char) -> bool {
    !c.is_ascii_alphanumeric() && c != '_'
}

fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(ends_word).filter(|word| !word.is_empty())
}

fn macro_defined_in(line: &str) -> Option<&str> {
    let mut directive = words(line.trim_start().strip_prefix('#')?);
    directive.next().filter(|word| *word == "define").and(directive.next())
}

/// Our files are formatted, so a function, type or constant is named in a line that is not indented.
fn name_declared_in(line: &str) -> Option<&str> {
    let head = line.split(['(', '{', '=', ';']).next()?;
    let name = words(head).next_back().filter(|name| !["struct", "union"].contains(name));
    name.filter(|_| !line.starts_with([' ', '#', '/']))
}
