//! Everything that is inferred about a text. `docs/text-files.md` states these rules.

pub mod doubts;
pub mod header;
pub mod lookalikes;
pub mod marks;
pub mod separator;
pub mod shape;
pub mod totals;
