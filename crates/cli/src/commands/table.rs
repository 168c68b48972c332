//! The option `--axis`: a job on each column or each row of a table.

use anyhow::{Result, ensure};
use cl_actors_kernels::Layout;
use cl_actors_service::{Request, Tensor, Values};

use super::errors::name_file;
use crate::gaps::ValuesWithGaps;
use crate::input::{Column, Inputs, Wanted};
use crate::machine::Machine;
use crate::output::{Output, ResultInfo};

/// A table as its file stores it. One that lies column by column is sent as its transpose, with the other
/// axis.
pub struct Table {
    pub name: String,
    /// The shape that the user sees, which has one dimension if the file has.
    shape: Vec<usize>,
    names: Vec<String>,
    layout: Layout,
    /// The shape in memory, and the axis there.
    stored: [usize; 2],
    axis: u8,
}

impl Table {
    /// Reads a job's only file. `array` names one of an `.npz`.
    pub fn read(
        machine: &Machine,
        file: &Inputs,
        array: Option<&Column>,
        axis: u8,
    ) -> Result<(Self, ValuesWithGaps)> {
        let mut table = machine.while_starting(|| file.open(0, Wanted::Table(array), None))?;
        let (size, mut shape, name) = (table.size().clone(), table.shape(), table.name.clone());
        let is_flat = size.row_shape.is_empty();
        ensure!(axis == 0 || !is_flat, "{name} has one dimension, so it has no axis 1");
        let (stored, axis) = match size.layout {
            Layout::RowMajor => ([shape[0], shape[1]], axis),
            Layout::ColumnMajor => ([shape[1], shape[0]], 1 - axis),
        };
        shape.truncate(if is_flat { 1 } else { 2 });
        Ok((
            Self { name, shape, names: size.names, layout: size.layout, stored, axis },
            table.batch(usize::MAX)?,
        ))
    }

    pub fn lines(&self) -> usize {
        self.stored[usize::from(self.axis == 0)]
    }

    /// The line that holds the value at this index.
    pub fn line_of(&self, index: usize) -> usize {
        if self.axis == 0 { index % self.stored[1] } else { index / self.stored[1] }
    }

    /// Sends the values along the axis, and gives one of the results.
    pub async fn call(
        &self,
        machine: &Machine,
        request: Request,
        values: Values,
        result: &str,
    ) -> Result<Values> {
        let client = machine.client_for(values.data_type()).await?;
        let request = request.parameter("axis", u32::from(self.axis)).output(result);
        let answer = client.call(request.input("values", Tensor::new(self.stored, values)?)).await;
        Ok(answer.map_err(name_file(&self.name))?.take(result)?.into_values())
    }

    /// Writes results that lie as the values did. Their columns have this name unless the table's have any.
    pub fn write(self, output: &Output, name: &str, results: ValuesWithGaps) -> Result<()> {
        let mut info = ResultInfo::new(name, results.values.data_type(), &self.shape);
        info.may_have_gaps = !results.gaps.is_empty();
        if !self.names.is_empty() {
            info.names = self.names;
        }
        let mut writer = output.begin(info)?;
        writer.write(if self.layout == Layout::RowMajor {
            results
        } else {
            results.by_rows(&self.shape)
        })?;
        writer.finish()
    }
}
