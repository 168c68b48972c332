//! `cl-actors matvec`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use cl_actors_kernels::{Float, MatVec, Matrix};
use clap::Args;

use crate::array::{Scalar, Type, Values};
use crate::input::{self, Column, Table, name_of};
use crate::machine::Machine;
use crate::output::Output;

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
        let matrix = self.input.read_table(&self.matrix)?;
        let vector = self.input.read_column(&self.vector, self.column.as_ref())?;
        match (matrix.values.element(), vector.element()) {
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
        table: Table,
        vector: Values,
        exact: bool,
    ) -> Result<Vec<T>> {
        let values = table.values.into_exact_vec::<T>(&name_of(&self.matrix))?;
        let x = vector.into_exact_vec::<T>(&name_of(&self.vector))?;
        if exact {
            let size = |value: &T| Into::<f64>::into(*value).abs();
            let bound =
                values.iter().map(size).fold(0.0, f64::max) * x.iter().map(size).sum::<f64>();
            ensure!(
                bound < 2f64.powi(53),
                "these integers' product could pass 2^53, where it would be rounded; pass --type f64 to allow that"
            );
        }
        let matrix = Matrix::new(values, table.rows, table.columns, table.layout)?;
        let matvec = MatVec::<T>::new(&machine.device_for(T::TYPE)?).await?;
        Ok(matvec.send(if self.transpose { matrix.transposed() } else { matrix }, x).await?)
    }
}
