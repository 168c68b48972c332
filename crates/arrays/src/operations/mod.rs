//! The operations, a file each. To add one, write its file and name it in the list below.

mod accumulate;
mod chunk;
mod scan_table;
mod scanners;

pub use matvec::prepare_matrix;
pub use search::prepare_sorted;

use crate::error::Result;
use crate::message::{invalid, listed, quoted};
use crate::operation::Operation;

macro_rules! operations {
    ($($module:ident,)*) => {
        $(mod $module;)*

        /// Every operation.
        pub static OPERATIONS: &[Operation] = &[$($module::OPERATION),*];
    };
}

operations! {
    eigen,
    matvec,
    reduce,
    run_lengths,
    scan,
    search,
    segmented_scan,
    select,
    sort,
    sort_with_values,
    unique,
}

impl Operation {
    /// The operation of this name.
    pub fn named(name: &str) -> Result<&'static Self> {
        OPERATIONS.iter().find(|known| known.name == name).ok_or_else(|| {
            let known = listed(OPERATIONS.iter().map(|known| known.name));
            invalid!("there is no job {}; there are: {known}", quoted(name))
        })
    }
}
