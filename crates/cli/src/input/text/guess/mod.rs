//! Everything that is inferred about a text. `docs/text-files.md` states these rules.

pub mod doubts;
pub mod grand_total;
pub mod header;
pub mod layout;
pub mod lookalikes;
pub mod marks;
pub mod separator;
pub mod totals;
