//! Arrays whose element type is known only at run time, and the work that can be done on them by name.
//!
//! | Type | What it is |
//! |---|---|
//! | [`DataType`], [`Values`], [`Tensor`] | An element type, a host vector of any such type, and one with a shape |
//! | [`Array`] | A tensor whose values lie on the host or on a device |
//! | [`Operation`] | The description of one named operation, such as `scan`; [`OPERATIONS`] lists them |
//! | [`Plan`] | A checked chain of operations and your own kernels, whose arrays stay on the device |
//! | [`Formula`], [`TextFormula`] | Arithmetic, filters, scans and reductions, fused into the fewest actors; see [`formula`] |
//! | [`CallContext`] | What a call runs with: a device's [`ActorCache`], and a [`Budget`] |
//!
//! ```
//! use cl_actors_arrays::{ActorCache, CallContext, Operation, Parameters, Tensor};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let actors = ActorCache::new(&cl_actors::ComputeSystem::start()?.best_device()?);
//! let parameters = Parameters::default().with("inclusive", true);
//! let inputs = vec![Tensor::from(vec![3, 1, 4]).into()];
//! let scan = Operation::named("scan")?;
//! let mut results = scan.call(CallContext::unlimited(&actors), inputs, &parameters).await?;
//! assert_eq!(results.remove(0).into_tensor().await?, Tensor::from(vec![3i64, 4, 8]));
//! # Ok(()) }
//! ```
//!
//! This crate knows no network; `cl-actors-service` serves it. Its futures need a tokio runtime.

// An `async fn` is compiled again in each crate that awaits it, with all that it calls. So the public
// functions that run kernels return a `BoxFuture`, which keeps the jobs' code in this crate.

mod actor_cache;
mod array;
mod context;
mod element;
mod error;
mod footprint;
pub mod formula;
mod jobs;
pub mod message;
mod names;
mod offload;
mod operation;
mod operations;
mod parameter;
mod plan;
mod recent;
mod small_kernels;
mod syntax;

pub use actor_cache::ActorCache;
pub use array::{Array, Outline, Preparation, several_columns};
pub use cl_actors_kernels::{Bool, Class, f16};
pub use context::{Budget, CallContext};
pub use element::{
    ArrayElement, DataType, Exact, MOST_DIMENSIONS, Scalar, Tensor, Values, count_of, parse_half,
    parse_number, parse_rounding,
};
pub use error::{Error, Result};
pub use footprint::Footprint;
pub use formula::{CheckedFormula, Formula, FormulaJob, TextFormula};
pub use names::{MOST_TENSORS, check_name, check_version};
pub use offload::offload;
pub use operation::{Admit, Forecast, Input, Operation, Output, ResultShape, Sample};
pub use operations::{OPERATIONS, prepare_matrix, prepare_sorted};
pub use parameter::{Parameter, Parameters};
pub use plan::{Definition, Environment, Plan, PlanSample, TensorSpec, keep_digits};
