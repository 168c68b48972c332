//! What each format's reader gives.

use anyhow::Result;
use cl_actors_kernels::Layout;
use cl_actors_service::DataType;

use crate::batch::Batch;

#[derive(Clone)]
pub struct Size {
    /// `None` until the whole file is read.
    pub rows: Option<usize>,
    /// The sizes of the further dimensions. An array of one dimension has none.
    pub row_shape: Vec<usize>,
    pub layout: Layout,
    /// The columns' names, if they have any.
    pub names: Vec<String>,
    /// Whether it is one column that the user picked.
    pub is_picked: bool,
}

impl Size {
    pub fn columns(&self) -> usize {
        self.row_shape.iter().product()
    }
}

/// An open file's values.
pub struct Source {
    pub size: Size,
    pub element: DataType,
    /// Whether [`Next::Again`] is ruled out.
    pub is_final: bool,
    /// About how many bytes there are to read, which tells whether that is worth a progress bar.
    pub bytes: u64,
    /// Gives the next values: as many as it is asked for, if it makes no difference to the format.
    /// It is not called after it has given anything else.
    pub next: Box<dyn FnMut(usize) -> Result<Next> + Send>,
}

pub enum Next {
    Piece(Piece),
    /// The values so far were misread, as integers for instance, and these replace them.
    Again(Box<Source>),
    /// There are no more, and this is what the user should know about them.
    End(Vec<String>),
}

pub struct Piece {
    pub batch: Batch,
    /// How many of them were rounded to the type that the user chose.
    pub rounded: usize,
    /// How much of the file has been read, from 0 to 1.
    pub progress: f32,
}
