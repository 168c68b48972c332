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

mod batch;
mod blocks;
mod chunks;
mod custom;
mod eigen;
mod element;
mod fitting;
pub mod fused;
pub mod groups;
mod job;
mod launcher;
mod matvec;
mod reduce;
mod route;
mod scan;
mod search;
mod select;
mod shape;
mod slices;
mod sort;
mod tuning;

pub use blocks::{Expression, Op};
pub use cl_actors::f16;
pub use custom::{Map, Operator};
pub use eigen::{Eigen, MAX_ORDER, Tridiagonal};
pub use element::{Bool, Class, DataType, Float, Holds, Number, Value};
pub use groups::{
    Aggregator, Axis, Bins, ByKey, ByLine, BySegment, Groups, Histogram, JobWith, Quantiles,
    Statistic, Top, Totalled,
};
pub use job::{Arrays, Job};
pub use matvec::{Layout, MatVec, Matrix};
pub use reduce::{Reduce, ReduceChunks, ReduceInput, Reducer};
pub use scan::{Phases, Scan, ScanChunks, Scanner, SegmentedScanner, Tiles};
pub use search::{Bounds, Search, Sorted};
pub use select::Select;
pub use shape::Shape;
pub use sort::{Index, PairSorter, Sort, Sorter};
pub use tuning::Tuning;
