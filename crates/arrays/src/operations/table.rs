//! The parameter `axis`, with which an operation takes each row or each column of a table by itself.

use cl_actors_kernels::groups::{Arguments, Axis};

use crate::error::Result;
use crate::message::{ensure, invalid};
use crate::parameter::Parameters;

/// A table whose lines are its rows or its columns.
#[derive(Clone, Copy)]
pub(super) struct Table {
    pub rows: usize,
    pub columns: usize,
    pub by_columns: bool,
}

impl Table {
    /// The table that values of this shape and the parameter `axis` make, or `None` for a single line.
    pub fn of(shape: &[usize], parameters: &Parameters) -> Result<Option<Self>> {
        match (parameters.number::<i32>("axis")?, shape) {
            (None, _) | (Some(0 | -1), [_]) => Ok(None),
            (Some(axis), &[rows, columns]) => {
                ensure!(
                    (-2..2).contains(&axis),
                    "values has two dimensions, so it has no axis {axis}"
                );
                Ok(Some(Self { rows, columns, by_columns: axis % 2 == 0 }))
            }
            (Some(axis), [] | [_]) => {
                Err(invalid!("values has the shape {shape:?}, so it has no axis {axis}"))
            }
            (Some(_), _) => Err(invalid!(
                "values has the shape {shape:?}, and an axis needs at most two dimensions"
            )),
        }
    }

    pub fn axis(self) -> Axis {
        if self.by_columns { Axis::Columns } else { Axis::Rows }
    }

    pub fn lines(self) -> usize {
        if self.by_columns { self.columns } else { self.rows }
    }

    pub fn arguments(self) -> Arguments {
        Arguments { shape: [self.rows, self.columns], ..Arguments::default() }
    }
}
