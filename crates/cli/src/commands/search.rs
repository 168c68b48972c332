//! `cl-actors search`

use std::path::PathBuf;

use anyhow::{Context, Result};
use cl_actors_service::{Client, DataType, Error, Request, ResidentKind};
use clap::Args;

use super::errors::name_file;
use crate::clashes::Files;
use crate::gaps::{OriginalRows, ValuesWithGaps};
use crate::input::{self, Column, Reader};
use crate::machine::Machine;
use crate::output::{Output, ResultInfo};

/// How many keys go in one request. With more keys, the sorted array is uploaded once.
const CHUNK_LEN: usize = 1 << 20;

#[derive(Args)]
#[command(after_help = "Example:\n  cl-actors search ids.npy wanted.csv --column id")]
pub struct Search {
    /// A file of ascending values, NaN last; - for standard input
    sorted: PathBuf,
    /// A file of the keys to find
    keys: PathBuf,
    /// The column to read, by name or counted from 1. Give it twice for a different one in each file
    #[arg(long, value_name = "NAME|NUMBER")]
    column: Vec<Column>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    input: input::Options,
}

impl Search {
    pub fn files(&self) -> Files {
        Files::new([&self.sorted, &self.keys], self.output.path())
    }

    pub async fn run(self, machine: &Machine) -> Result<()> {
        let files = self.input.files([&*self.sorted, &self.keys])?.with_places();
        let (name, (values, original_rows), keys) = machine.while_starting(|| {
            let [mut sorted, mut keys] = files.open_two(&self.column, true)?;
            keys.read_ahead(CHUNK_LEN)?;
            Ok((sorted.name.clone(), sorted.batch(usize::MAX)?.close_gaps(), keys))
        })?;
        let sorted = Sorted { element: values.data_type(), name, original_rows };
        let client = machine.client_for(sorted.element).await?;
        let request = machine.request("search").output("lower").output("upper");
        let chunks = keys.known_len().unwrap_or(0).div_ceil(CHUNK_LEN);
        if chunks <= 1 {
            return self.search(&client, [request.input("sorted", values)], keys, &sorted).await;
        }
        let handle =
            client.upload(ResidentKind::Sorted, values).await.map_err(sorted.name_file())?;
        let requests = std::iter::repeat_n(request.parameter("sorted", handle.as_str()), chunks);
        let searched = self.search(&client, requests, keys, &sorted).await;
        // If the deletion fails, the uploaded array expires by itself.
        let _ = client.delete(&handle).await;
        searched
    }

    /// Each request gets the next chunk of keys.
    async fn search(
        &self,
        client: &Client,
        requests: impl IntoIterator<Item = Request>,
        mut keys: Reader,
        sorted: &Sorted,
    ) -> Result<()> {
        let mut writer = self.output.begin(ResultInfo {
            names: ["lower", "upper", "found"].map(String::from).into(),
            may_have_gaps: self.input.missing.is_some(),
            ..ResultInfo::new("", DataType::I64, &[keys.known_len().unwrap_or(0), 3])
        })?;
        for request in requests {
            let ValuesWithGaps { values, gaps } = keys
                .batch_as(sorted.element, CHUNK_LEN)
                .context("each key must be a value of the array's type")?;
            let mut bounds =
                client.call(request.input("keys", values)).await.map_err(sorted.name_file())?;
            let mut take = |side| bounds.take(side)?.into_values().into_vec::<u64>();
            let rows = take("lower")?.into_iter().zip(take("upper")?).map(|own| sorted.row(own));
            writer.write(ValuesWithGaps {
                values: Vec::from_iter(rows).into_flattened().into(),
                gaps: gaps.into_iter().flat_map(|gap| 3 * gap..3 * gap + 3).collect(),
            })?;
        }
        writer.finish()
    }
}

/// What the results need of the sorted file after its values have been sent.
struct Sorted {
    element: DataType,
    name: String,
    original_rows: OriginalRows,
}

impl Sorted {
    /// A row of the result. Its bounds count the sorted file's rows, missing values included.
    fn row(&self, (lower, upper): (u64, u64)) -> [i64; 3] {
        let (first, is_found) = (self.original_rows.of(lower), lower < upper);
        let end = if is_found { self.original_rows.of(upper - 1) + 1 } else { first };
        [first, end, is_found.into()].map(u64::cast_signed)
    }

    fn name_file(&self) -> impl FnOnce(Error) -> anyhow::Error {
        move |error| match self.original_rows.has_gaps() {
            true => name_file(&format!(
                "{}, counted without the rows that are left out",
                self.name
            ))(error),
            false => name_file(&self.name)(error),
        }
    }
}
