//! `cl-actors search`

use std::path::PathBuf;

use anyhow::{Context, Result};
use cl_actors::block_on;
use cl_actors_service::{Client, DataType, Request, ResidentKind, Values};
use clap::Args;

use super::about;
use crate::clashes::Files;
use crate::input::{self, Column, Reader};
use crate::machine::Machine;
use crate::output::Output;

/// How many keys are in memory at a time. With more, the array is made resident.
const CHUNK_LEN: usize = 1 << 20;

#[derive(Args)]
#[command(after_help = "Example:\n  cl-actors search ids.npy wanted.csv --column id")]
pub struct Search {
    /// A .npy, CSV or text file of ascending values, NaN last; - for standard input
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
        let [sorted, keys] = self.input.open_two([&self.sorted, &self.keys], &self.column, true)?;
        let (element, name) = (sorted.element, sorted.name.clone());
        let (client, sorted) = (machine.client_for(element).await?, sorted.into_vector()?);
        let request = machine.request("search").output("lower").output("upper");
        if keys.len() <= CHUNK_LEN {
            return self.search(&client, [request.input("sorted", sorted)], keys, element, &name);
        }
        let handle = client.upload(ResidentKind::Sorted, sorted).await.map_err(about(&name))?;
        let requests = std::iter::repeat_n(
            request.parameter("sorted", handle.as_str()),
            keys.len().div_ceil(CHUNK_LEN),
        );
        let searched = self.search(&client, requests, keys, element, &name);
        // Should this fail, the array expires.
        let _ = client.delete(&handle).await;
        searched
    }

    /// Each request gets the next chunk of keys.
    fn search(
        &self,
        client: &Client,
        requests: impl IntoIterator<Item = Request>,
        mut keys: Reader,
        element: DataType,
        name: &str,
    ) -> Result<()> {
        self.output.write_parts(DataType::I64, &[keys.len(), 3], |write| {
            requests.into_iter().try_for_each(|request| {
                let chunk = keys
                    .read_as(element, CHUNK_LEN)
                    .context("each key must be a value of the array's type")?;
                let mut bounds =
                    block_on(client.call(request.input("keys", chunk))).map_err(about(name))?;
                let mut take = |side| bounds.take(side)?.into_values().into_vec::<u64>();
                write(rows(take("lower")?, take("upper")?))
            })
        })
    }
}

fn rows(lower: Vec<u64>, upper: Vec<u64>) -> Values {
    let cells = lower
        .into_iter()
        .zip(upper)
        .flat_map(|(lower, upper)| [lower, upper, (lower < upper).into()]);
    cells.map(u64::cast_signed).collect::<Vec<_>>().into()
}
