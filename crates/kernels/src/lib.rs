//! Ready-made kernel actors for [`cl_actors`], tuned for the device.
//!
//! ```
//! use cl_actors::ComputeSystem;
//! use cl_actors_kernels::Scanner;
//!
//! # #[tokio::main] async fn main() -> cl_actors::Result<()> {
//! let device = ComputeSystem::start()?.best_device()?;
//! let scanner = Scanner::<u32>::exclusive(&device).await?;
//! assert_eq!(scanner.send(vec![3, 1, 4, 1, 5]).await?, [0, 3, 4, 8, 9]);
//! # Ok(()) }
//! ```
//!
//! To see how a job is made of actors, start with [`Scan::phases`].

mod blocks;
pub mod custom;
pub mod eigen;
mod glue;
mod job;
pub mod matvec;
mod number;
pub mod reduce;
pub mod scan;
pub mod search;
pub mod select;
mod shape;
pub mod sort;
mod tuning;

pub use blocks::Expression;
pub use blocks::Op;
pub use custom::{Map, Operator};
pub use eigen::{Eigen, Tridiagonal};
pub use job::{Arrays, Job};
pub use matvec::{Layout, MatVec, Matrix};
pub use number::{Float, Holds, Number};
pub use reduce::{Reduce, Reducer};
pub use scan::{Scan, Scanner, SegmentedScanner};
pub use search::{Bounds, Search, Sorted};
pub use select::Select;
pub use shape::Shape;
pub use sort::{Sort, Sorter};
pub use tuning::Tuning;
