//! `cl-actors matvec`

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use cl_actors_arrays::several_columns;
use cl_actors_kernels::{Float, Layout};
use cl_actors_service::{DataType, Error, Scalar, Tensor};
use clap::Args;

use crate::clashes::Files;
use crate::input::{self, Column, Reader, Wanted};
use crate::machine::Machine;
use crate::output::Output;

/// How much of the matrix is in memory at a time.
const BLOCK_BYTES: usize = 64 << 20;

#[derive(Args)]
#[command(after_help = "Example:\n  cl-actors matvec weights.npy inputs.txt -o outputs.npy")]
pub struct Matvec {
    /// A file with a row of the matrix a line; - for standard input
    matrix: PathBuf,
    /// A file with one row or column, or a table with a vector in each column
    #[arg(value_name = "VECTORS")]
    vector: PathBuf,
    /// Multiply by the matrix's transpose
    #[arg(long)]
    transpose: bool,
    /// The one column of VECTORS to read: its name in the header, or its number, counted from 1. In an .npz file it names an array. Given twice, the first is MATRIX's array
    #[arg(long, value_name = "NAME|NUMBER")]
    column: Vec<Column>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    input: input::Options,
}

impl Matvec {
    pub fn files(&self) -> Files {
        Files::new([&self.matrix, &self.vector], self.output.path())
    }

    pub async fn run(self, machine: &Machine) -> Result<()> {
        let (array, column) = match &self.column[..] {
            [] => (None, None),
            [column] => (None, Some(column)),
            [array, column] => (Some(array), Some(column)),
            more => bail!("--column is given {} times, but there are two files", more.len()),
        };
        let files = self.input.whole_files([&*self.matrix, &self.vector])?;
        let (matrix, vector) = machine.while_starting(|| {
            Ok((
                files.open(0, Wanted::Table(array), None)?,
                files.open(1, Wanted::Vectors(column), None)?,
            ))
        })?;
        let types = [matrix.element, vector.element];
        let product = match DataType::float_for(&types) {
            DataType::F32 => self.multiply(machine, matrix, vector, add_compensated::<f32>).await?,
            _ if types.iter().any(|own| own.is_float()) => {
                self.multiply(machine, matrix, vector, add_compensated::<f64>).await?
            }
            _ => {
                self.multiply::<i64>(machine, matrix, vector, |sum, _, term| sum.checked_add(term))
                    .await?
            }
        };
        self.output.write("product", product)
    }

    /// Sends the matrix in blocks of whole rows, or of whole columns whose products `add` sums up.
    async fn multiply<T: Scalar>(
        &self,
        machine: &Machine,
        mut matrix: Reader,
        vector: Reader,
        add: fn(T, &mut T, T) -> Option<T>,
    ) -> Result<Tensor> {
        let (shape, table) = (matrix.shape(), vector.shape());
        let (rows, columns) =
            if self.transpose { (shape[1], shape[0]) } else { (shape[0], shape[1]) };
        let by_rows = (matrix.size().layout == Layout::RowMajor) != self.transpose;
        let x = vector.into_rows(T::TYPE)?.values.into_vec::<T>()?;
        let several = several_columns(&table, columns == 1);
        let (vectors, len) = several.map_or((1, x.len()), |vectors| (vectors, table[0]));
        ensure!(
            len == columns,
            "a {rows}x{columns} matrix takes a vector of {columns} values, not of {len}{}",
            if several.is_some() { "; each column of the second file is a vector" } else { "" }
        );
        let table_of = |len: usize, values: Vec<T>| {
            Tensor::new(Vec::from_iter([len].into_iter().chain(several)), values)
        };
        let client = machine.client_for(DataType::float_for(&[T::TYPE])).await?;

        let (outer, inner) = if by_rows { (rows, columns) } else { (columns, rows) };
        let lines = (BLOCK_BYTES / size_of::<T>() / inner.max(1)).max(1);
        matrix.read_ahead(lines * inner)?;
        let advice = if T::TYPE == DataType::F64 { "" } else { "; pass --type f64 to allow that" };
        let (mut y, mut excess) = (Vec::<T>::new(), Vec::<T>::new());
        for first in (0..outer.max(1)).step_by(lines) {
            let count = lines.min(outer - first);
            let request = machine
                .request("matvec")
                .input("matrix", Tensor::new([count, inner], matrix.read::<T>(count * inner)?)?)
                .input(
                    "vector",
                    match by_rows {
                        true => table_of(columns, x.clone())?,
                        false => table_of(count, x[first * vectors..][..count * vectors].to_vec())?,
                    },
                )
                .parameter("transpose", !by_rows);
            let mut response = client.call(request).await.map_err(|error| match error {
                Error::Overflow(cause) => anyhow!("{cause}{advice}"),
                other => other.into(),
            })?;
            let part = response.take("product")?.into_values().into_vec::<T>()?;
            if by_rows || first == 0 {
                y.extend(part);
                continue;
            }
            excess.resize(y.len(), T::default());
            for ((sum, excess), term) in y.iter_mut().zip(&mut excess).zip(part) {
                let overflow =
                    || format!("overflow: a sum of products does not fit {}{advice}", T::TYPE);
                *sum = add(*sum, excess, term).with_context(overflow)?;
            }
        }
        Ok(table_of(rows, y)?)
    }
}

/// Kahan's sum, so that the error does not grow with the number of blocks. `None` if finite values
/// add up to an infinity.
fn add_compensated<T: Float>(before: T, excess: &mut T, term: T) -> Option<T> {
    let is_finite = |value: T| value.into().is_finite();
    let corrected = term - *excess;
    let sum = before + corrected;
    *excess = Some((sum - before) - corrected).filter(|&own| is_finite(own)).unwrap_or_default();
    (is_finite(sum) || !is_finite(before) || !is_finite(term)).then_some(sum)
}
