//! `cl-actors scan`

use std::path::PathBuf;

use anyhow::{Context, Result};
use cl_actors_kernels::{Holds, Op};
use clap::{Args, ValueEnum};

use crate::array::{Scalar, Type, Values, with_type};
use crate::input::{self, Column, parse_number};
use crate::machine::Machine;
use crate::output::Output;

#[derive(Args)]
#[command(
    after_help = "Example:\n  cl-actors scan sales.csv --column amount --inclusive -o totals.npy"
)]
pub struct Scan {
    /// A .npy, CSV or text file; - for standard input
    file: PathBuf,
    /// Let each result include its own value, as numpy.cumsum does
    #[arg(long)]
    inclusive: bool,
    /// What to accumulate
    #[arg(long, value_enum, default_value_t = Operator::Sum, ignore_case = true)]
    op: Operator,
    /// A value to start from
    #[arg(long, value_name = "V", allow_hyphen_values = true)]
    init: Option<String>,
    /// The column to read: its name in the header, or its number, counted from 1
    #[arg(long, value_name = "NAME|NUMBER")]
    column: Option<Column>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    input: input::Options,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Operator {
    Sum,
    Min,
    Max,
}

impl Scan {
    pub async fn run(self, machine: &Machine) -> Result<()> {
        let values = self.input.read_column(&self.file, self.column.as_ref())?;
        match (values.element(), self.op) {
            (Type::U32, Operator::Sum) => self.scan::<u32, u64>(machine, values).await,
            (Type::I32, Operator::Sum) => self.scan::<i32, i64>(machine, values).await,
            (element, _) => with_type!(element, T => self.scan::<T, T>(machine, values).await),
        }
    }

    async fn scan<T: Scalar, S: Scalar + Holds<T>>(
        &self,
        machine: &Machine,
        values: Values,
    ) -> Result<()> {
        let mut scan = if self.inclusive {
            cl_actors_kernels::Scan::<T, S>::inclusive()
        } else {
            cl_actors_kernels::Scan::exclusive()
        };
        scan = scan.op(match self.op {
            Operator::Sum => Op::Sum,
            Operator::Min => Op::Min,
            Operator::Max => Op::Max,
        });
        if let Some(init) = &self.init {
            let context =
                || format!("--init must suit the results, which are {} (see --type)", S::TYPE);
            scan = scan.start(parse_number(init).with_context(context)?);
        }
        let scanner = scan.spawn(&machine.device_for(S::TYPE)?).await?;
        let name = input::name_of(&self.file);
        let results = scanner.send(values.into_vec::<T>(&name)?).await.context(name)?;
        self.output.write(&results)
    }
}
