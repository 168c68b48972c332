//! Searches a block for the words that label totals, so that most rows need no check of their
//! cells.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use super::guess::totals::{STEMS, is_label};

/// The automaton lists each letter case as a pattern of its own, since a search that ignores case
/// cannot use vector instructions.
static FINDER: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let capital = |stem: &str| stem[..1].to_uppercase() + &stem[1..];
    let spellings =
        STEMS.iter().flat_map(|own| [own.to_string(), capital(own), own.to_uppercase()]);
    let mut builder = AhoCorasick::builder();
    builder.match_kind(MatchKind::LeftmostFirst).kind(Some(AhoCorasickKind::ContiguousNFA));
    builder.build(spellings).expect("the stems are few")
});

/// The offset of the next word that can label a total, or `usize::MAX` if there is none.
pub fn next_word(bytes: &[u8], from: usize) -> usize {
    let letters = |bytes: &mut dyn Iterator<Item = &u8>| {
        bytes.take(16).take_while(|own| own.is_ascii_alphabetic()).count()
    };
    let is_whole = |&at: &usize| {
        let (start, end) =
            (at - letters(&mut bytes[..at].iter().rev()), at + letters(&mut bytes[at..].iter()));
        is_label(&bytes[start..end], usize::MAX)
    };
    FINDER
        .find_iter(&bytes[from..])
        .map(|found| from + found.start())
        .find(is_whole)
        .unwrap_or(usize::MAX)
}
