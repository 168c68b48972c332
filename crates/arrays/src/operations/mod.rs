//! The operations, a file each. To add one, write its file and name it in the list below.

mod accumulate;
mod chunk;
mod grouped;
mod scan_table;
mod scanners;
mod table;

use grouped::AsGrouped;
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
    histogram,
    matvec,
    offsets,
    quantile,
    reduce,
    reduce_by_key,
    run_lengths,
    scan,
    scan_by_key,
    search,
    segmented_reduce,
    segmented_scan,
    segmented_sort,
    select,
    sort,
    sort_with_values,
    top,
    unique,
}

impl Operation {
    /// How it is one of the kernels' grouped jobs, if it is.
    pub(crate) fn as_grouped(&self) -> Option<AsGrouped> {
        macro_rules! grouped {
            ($($module:ident)*) => { [$(($module::OPERATION.name, $module::GROUPED)),*] };
        }
        let all = grouped!(histogram offsets quantile reduce_by_key scan_by_key segmented_reduce segmented_sort top);
        all.into_iter().find(|(name, _)| *name == self.name).map(|(_, grouped)| grouped)
    }

    /// The operation of this name.
    pub fn named(name: &str) -> Result<&'static Self> {
        OPERATIONS.iter().find(|known| known.name == name).ok_or_else(|| {
            let known = listed(OPERATIONS.iter().map(|known| known.name));
            invalid!("there is no job {}; there are: {known}", quoted(name))
        })
    }
}
