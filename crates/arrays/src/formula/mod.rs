//! Formulas: say what you want of any number of arrays, and get the fewest actors that compute it.
//!
//! ```
//! use cl_actors_arrays::formula::{Array, Formula, Scalar};
//!
//! # #[tokio::main] async fn main() -> cl_actors::Result<()> {
//! # let device = cl_actors::ComputeSystem::start()?.best_device()?;
//! let revenue = Formula::new(|price: Array<f32>, amount: Array<f32>, limit: Scalar<f32>| {
//!     (price * amount).filter(price.gt(limit)).sum()
//! });
//! let revenue = revenue.spawn(&device).await?;
//! assert_eq!(revenue.send((vec![0.5, 2.0, 4.0], vec![10.0, 3.0, 1.0], 0.7)).await?, 10.0);
//! # Ok(()) }
//! ```
//!
//! [`Array`], [`Scalar`] and [`Matrix`] stand for the values of a call. They are `Copy`, and [`Expr`] has
//! their methods. Both sides of an operator have the same element type, so this does not compile:
//!
//! ```compile_fail
//! # use cl_actors_arrays::formula::{Array, Formula};
//! Formula::new(|price: Array<f32>, count: Array<i32>| price * count);
//! ```
//!
//! [`TextFormula`] reads the same from text. `docs/formulas.md` has the rules of both.

// A formula is checked into a `graph`, which `fuse` turns into steps, which `run` spawns as actors.
mod check;
mod explain;
mod fuse;
mod graph;
mod numbers;
mod run;
mod sizes;
mod text;
mod typed;

pub use text::{CheckedFormula, TextFormula};
pub use typed::{
    Answers, Arguments, Array, Body, Bound, Element, Expr, Formula, FormulaJob, Inputs, Integer,
    Logical, Many, Matrix, Numeric, One, Operand, Rank, Real, Results, Scalar, Side, arange,
    constant,
};
