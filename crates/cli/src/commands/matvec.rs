//! `cl-actors matvec`

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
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
    pub fn files(&self) -> Files {
        Files::new([&self.matrix, &self.vector], self.output.path())
    }

    pub async fn run(self, machine: &Machine) -> Result<()> {
        input::distinct([&*self.matrix, &self.vector])?;
        let matrix = self.input.open(&self.matrix, Wanted::Table, None)?;
        let vector = self.input.open(&self.vector, Wanted::Vector(self.column.as_ref()), None)?;
        let types = [matrix.element, vector.element];
        self.output.write(match DataType::float_for(&types) {
            DataType::F32 => self.multiply(machine, matrix, vector, add_compensated::<f32>).await?,
            _ if types.iter().any(|own| own.is_float()) => {
                self.multiply(machine, matrix, vector, add_compensated::<f64>).await?
            }
            _ => {
                self.multiply::<i64>(machine, matrix, vector, |sum, _, term| sum.checked_add(term))
                    .await?
            }
        })
    }

    /// The file goes in blocks of whole rows, or of whole columns whose products add up.
    async fn multiply<T: Scalar>(
        &self,
        machine: &Machine,
        mut matrix: Reader,
        vector: Reader,
        add: fn(T, &mut T, T) -> Option<T>,
    ) -> Result<Tensor> {
        let (size, x) = (matrix.size, vector.read_all::<T>()?);
        let (rows, columns) =
            if self.transpose { (size.columns, size.rows) } else { (size.rows, size.columns) };
        let by_rows = (size.layout == Layout::RowMajor) != self.transpose;
        ensure!(
            x.len() == columns,
            "a {rows}x{columns} matrix takes a vector of {columns} values, not of {}",
            x.len()
        );
        let client = machine.client_for(DataType::float_for(&[T::TYPE])).await?;

        let (outer, inner) = if by_rows { (rows, columns) } else { (columns, rows) };
        let lines = (BLOCK_BYTES / size_of::<T>() / inner.max(1)).max(1);
        let (mut y, mut excess) = (Vec::<T>::new(), Vec::<T>::new());
        for first in (0..outer.max(1)).step_by(lines) {
            let count = lines.min(outer - first);
            let request = machine
                .request("matvec")
                .input("matrix", Tensor::new([count, inner], matrix.read::<T>(count * inner)?)?)
                .input("vector", if by_rows { x.clone() } else { x[first..][..count].to_vec() })
                .parameter("transpose", !by_rows);
            let mut response = client.call(request).await.map_err(|error| match error {
                Error::Overflow(cause) => anyhow!("{cause}; pass --type f64 to allow that"),
                other => other.into(),
            })?;
            let part = response.take("product")?.into_values().into_vec::<T>()?;
            if by_rows || first == 0 {
                y.extend(part);
                continue;
            }
            excess.resize(rows, T::default());
            for ((sum, excess), term) in y.iter_mut().zip(&mut excess).zip(part) {
                *sum =
                    add(*sum, excess, term).context("a sum does not fit i64; pass --type f64")?;
            }
        }
        Ok(y.into())
    }
}

/// Kahan's sum, so that the error does not grow with the number of blocks.
fn add_compensated<T: Float>(before: T, excess: &mut T, term: T) -> Option<T> {
    let term = term - *excess;
    let sum = before + term;
    *excess =
        Some((sum - before) - term).filter(|&excess| excess.into().is_finite()).unwrap_or_default();
    Some(sum)
}
