//! Sends a column to a worker in chunks as it is read, for `scan` and `reduce`.

use anyhow::Result;
use cl_actors_service::{Client, DataType, Error, Request, Response};

use super::errors::name_file;
use crate::gaps::ValuesWithGaps;
use crate::input::{Reader, Restart};

/// A column of up to this many values goes in a single request.
const SHORT: usize = 1 << 20;

/// Runs a job on a column, and runs it again whenever the reader restarts.
pub async fn until_read(
    values: &mut Reader,
    job: impl AsyncFn(&mut Reader) -> Result<()>,
) -> Result<()> {
    loop {
        let mut outcome = job(values).await;
        while outcome.as_ref().is_err_and(|error| error.downcast_ref().is_some_and(may_suit_floats))
            && !values.is_final()
        {
            outcome = values.batch(SHORT).and(outcome);
        }
        match outcome {
            Err(error) if error.is::<Restart>() => {}
            outcome => return outcome,
        }
    }
}

/// Whether an error could vanish if the column turns out to hold floats. An overflow could, and so
/// could the refusal of a fractional start value.
fn may_suit_floats(error: &Error) -> bool {
    matches!(error, Error::Overflow(_) | Error::Invalid(_))
}

pub struct Chunks<'a> {
    client: Client,
    request: Request,
    values: &'a mut Reader,
    len: usize,
    has_begun: bool,
}

impl<'a> Chunks<'a> {
    /// Asks the worker for its chunk length. Meanwhile the file is read on other threads, while
    /// `client` opens the driver and the worker builds its kernels.
    pub async fn begin(
        client: impl Future<Output = Result<Client>>,
        request: Request,
        values: &'a mut Reader,
    ) -> Result<Self> {
        // What is read ahead in pieces of the worker's usual chunk length needs no copy later.
        values.read_ahead(if values.element == DataType::F32 { SHORT } else { SHORT / 2 })?;
        let client = client.await?;
        let mut len = usize::MAX;
        if !values.ends_within(SHORT)? {
            let nothing = ValuesWithGaps::with_capacity(values.element, 0).values;
            match client
                .call(request.clone().parameter("chunk", "len").input("values", nothing))
                .await
            {
                Ok(mut answer) => {
                    len = answer.take("len")?.into_values().into_vec::<u64>()?[0] as usize
                }
                // Either the worker takes no chunks, or a single request will get the same error.
                Err(Error::Invalid(_)) => {}
                Err(other) => return Err(other.into()),
            }
        }
        Ok(Self { client, request, values, len, has_begun: false })
    }

    /// The next chunk, and whether it is the last. An empty column has one empty chunk.
    pub fn next(&mut self) -> Result<Option<(ValuesWithGaps, bool)>> {
        if std::mem::replace(&mut self.has_begun, true) && self.values.ends_within(0)? {
            return Ok(None);
        }
        Ok(Some((self.values.batch(self.len)?, self.values.ends_within(0)?)))
    }

    /// Sends a copy of the job's request, to which `complete` adds the chunk.
    pub async fn call(&self, complete: impl FnOnce(Request) -> Request) -> Result<Response> {
        self.client.call(complete(self.request.clone())).await.map_err(name_file(&self.values.name))
    }
}
