//! What the writers of all formats have in common.

use anyhow::Result;
use cl_actors_service::DataType;

use crate::gaps::ValuesWithGaps;
use crate::staged::Staged;

/// What a format must know about a result before its values arrive.
pub struct ResultInfo {
    pub element: DataType,
    /// Except in a `.npy` file, the dimensions after the first are flattened into a row.
    pub shape: Vec<usize>,
    /// A name for each column, or one name from which those are made.
    pub names: Vec<String>,
    /// Whether the shape's first size is known. If not, it is counted as the values are written.
    pub is_counted: bool,
    pub may_have_gaps: bool,
    /// Whether the job is sure not to restart. If it may, a stream's output is held back.
    pub is_final: bool,
}

impl ResultInfo {
    pub fn new(name: &str, element: DataType, shape: &[usize]) -> Self {
        let (shape, names) = (shape.to_vec(), vec![name.to_owned()]);
        Self { element, shape, names, is_counted: true, may_have_gaps: false, is_final: true }
    }

    pub fn width(&self) -> usize {
        self.shape.iter().skip(1).product()
    }
}

/// A writer of one format. Each batch holds whole rows.
pub trait Encoder: Send {
    fn write(&mut self, batch: ValuesWithGaps) -> Result<()>;
    fn finish(self: Box<Self>) -> Result<Staged>;
}
