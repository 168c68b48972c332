//! The stream of values that the reader of every format returns.

use anyhow::Result;
use cl_actors_kernels::Layout;
use cl_actors_service::DataType;

use crate::gaps::ValuesWithGaps;

#[derive(Clone)]
pub struct Size {
    /// The number of rows, or `None` if that is known only at the file's end.
    pub rows: Option<usize>,
    /// The sizes of the further dimensions. An array of one dimension has none.
    pub row_shape: Vec<usize>,
    pub layout: Layout,
    /// The columns' names, if they have any.
    pub names: Vec<String>,
    /// Whether the values are a single column that the user picked.
    pub is_picked: bool,
}

impl Size {
    pub fn columns(&self) -> usize {
        self.row_shape.iter().product()
    }
}

/// An open file's values.
pub struct ValueStream {
    pub size: Size,
    pub element: DataType,
    /// The type of fewer than 32 bits that a NumPy array has, and that `element` is widened from.
    pub narrow: Option<DataType>,
    /// Whether [`Next::Restart`] is ruled out.
    pub is_final: bool,
    /// About how many bytes there are to read, which tells whether that is worth a progress bar.
    pub bytes: u64,
    /// Returns the next values. Its argument is the preferred count, which a format may ignore. It
    /// is not called again once it has returned anything but a piece.
    pub next: Box<dyn FnMut(usize) -> Result<Next> + Send>,
}

pub enum Next {
    Piece(Piece),
    /// The values so far were misread, as integers for instance, and this stream replaces them.
    Restart(Box<ValueStream>),
    /// The file has ended. These notes are for the user.
    End(Vec<String>),
}

pub struct Piece {
    pub batch: ValuesWithGaps,
    /// How many of the values were rounded to the type that the user chose.
    pub rounded: usize,
    /// How many of the gaps stand for totals, and not for missing values.
    pub totals: usize,
    /// How much of the file has been read, from 0 to 1.
    pub progress: f32,
}
