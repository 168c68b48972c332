//! Splits a text into blocks, lines and cells once its dialect is known, and recognises numbers.

pub mod blocks;
pub mod choices;
pub mod dialect;
pub mod head;
pub mod lines;
pub mod number;
pub mod row;
