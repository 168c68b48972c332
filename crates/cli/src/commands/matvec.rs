//! `cl-actors matvec`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use cl_actors_kernels::{Float, Layout, MatVec, Matrix};
use clap::Args;

use crate::array::{Scalar, Type};
use crate::input::{self, Column, Reader, Wanted};
use crate::machine::Machine;
use crate::output::Output;

/// How much of the matrix is in memory at a time.
const BLOCK_BYTES: usize = 64 << 20;

#[derive(Args)]
#[command(after_help = "Example:\n  cl-actors matvec weights.npy inputs.txt -o outputs.npy")]
pub struct Matvec {
    /// A .npy, CSV or text file with a row of the matrix a line; - for standard input
    matrix: PathBuf,
    /// A file with one row or column
    vector: PathBuf,
    /// Multiply by the matrix's transpose
    #[arg(long)]
    transpose: bool,
    /// The column of VECTOR to read: its name in the header, or its number, counted from 1
    #[arg(long, value_name = "NAME|NUMBER")]
    column: Option<Column>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    input: input::Options,
}

impl Matvec {
    pub async fn run(self, machine: &Machine) -> Result<()> {
        input::distinct([&self.matrix, &self.vector])?;
        let matrix = self.input.open(&self.matrix, Wanted::Table, None)?;
        let vector = self.input.open(&self.vector, Wanted::Vector(self.column.as_ref()), None)?;
        match (matrix.element, vector.element) {
            (Type::F32, Type::F32) => {
                self.output.write(&self.multiply::<f32>(machine, matrix, vector, false).await?)
            }
            (a, b) if a.is_float() || b.is_float() => {
                self.output.write(&self.multiply::<f64>(machine, matrix, vector, false).await?)
            }
            _ => {
                let product = self.multiply::<f64>(machine, matrix, vector, true).await?;
                self.output
                    .write(&product.into_iter().map(|whole| whole as i64).collect::<Vec<_>>())
            }
        }
    }

    /// If `exact`, the values are integers, and no sum may be rounded.
    async fn multiply<T: Scalar + Float>(
        &self,
        machine: &Machine,
        mut matrix: Reader,
        vector: Reader,
        exact: bool,
    ) -> Result<Vec<T>> {
        let (size, x) = (matrix.size, vector.read_all::<T>()?);
        let (rows, columns) =
            if self.transpose { (size.columns, size.rows) } else { (size.rows, size.columns) };
        let by_rows = (size.layout == Layout::RowMajor) != self.transpose;
        ensure!(
            x.len() == columns,
            "a {rows}x{columns} matrix takes a vector of {columns} values, not of {}",
            x.len()
        );
        let matvec = MatVec::<T>::new(&machine.device_for(T::TYPE)?).await?;

        // The file is read in blocks of whole rows, or of whole columns whose products add up.
        let (outer, inner) = if by_rows { (rows, columns) } else { (columns, rows) };
        let lines = (BLOCK_BYTES / size_of::<T>() / inner.max(1)).max(1);
        let (mut y, mut excess, mut bounds) = (Vec::<T>::new(), Vec::<T>::new(), Vec::<f64>::new());
        for first in (0..outer.max(1)).step_by(lines) {
            let count = lines.min(outer - first);
            let values = matrix.read::<T>(count * inner)?;
            let (x, rows, layout) = if by_rows {
                (&x[..], count, Layout::RowMajor)
            } else {
                (&x[first..][..count], rows, Layout::ColumnMajor)
            };
            if exact {
                bounds.resize(rows, 0.0);
                for (index, &entry) in values.iter().enumerate() {
                    let (row, column) = if by_rows {
                        (index / inner, index % inner)
                    } else {
                        (index % inner, index / inner)
                    };
                    bounds[row] += (entry.into() * x[column].into()).abs();
                }
                ensure!(
                    bounds.iter().all(|&bound| bound < 2f64.powi(53)),
                    "these integers' sums could pass 2^53, where they would be rounded; pass --type f64 to allow that"
                );
                bounds.truncate(if by_rows { 0 } else { rows });
            }
            let part = matvec.send(Matrix::new(values, rows, x.len(), layout)?, x.to_vec()).await?;
            if by_rows || first == 0 {
                y.extend(part);
            } else {
                // Kahan's sum, so that the error does not grow with the number of blocks.
                excess.resize(rows, T::default());
                for ((sum, excess), term) in y.iter_mut().zip(&mut excess).zip(part) {
                    let (term, before) = (term - *excess, *sum);
                    *sum = before + term;
                    *excess = Some((*sum - before) - term)
                        .filter(|&excess| excess.into().is_finite())
                        .unwrap_or_default();
                }
            }
        }
        Ok(y)
    }
}
