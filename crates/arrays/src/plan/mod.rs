//! Plans: operations, formulas and users' kernels, chained as a TOML table describes.
//!
//! A definition is read (`definition`), checked once (`check`), and then run for each call (`run`).
//! A call brings only numbers and arrays. All text that reaches the compiler comes from the
//! configuration's files.

mod arithmetic;
mod bounds;
mod check;
mod definition;
mod formula_step;
mod kernel_step;
mod operation_step;
mod run;
mod samples;
mod scope;

pub use check::{Environment, TensorSpec};
pub use definition::{Definition, keep_digits};
pub use run::Plan;
pub use samples::PlanSample;
