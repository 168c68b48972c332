//! What `scan` and `reduce` share: a column that goes to a worker in chunks, as it is read.

use anyhow::Result;
use cl_actors_service::{Client, Error, Request, Response};

use super::about;
use crate::batch::Batch;
use crate::input::{Again, Reader};

/// A column of up to so many values goes in one plain request.
const SHORT: usize = 1 << 20;

/// Runs a job on a column until that has been read with its right type.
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
            Err(error) if error.is::<Again>() => {}
            outcome => return outcome,
        }
    }
}

/// Integers can overflow, or refuse a start value, in a column that turns out to be of floats.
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
    /// The file is read while `client` opens the driver, and while the worker builds its kernels.
    pub async fn begin(
        client: impl Future<Output = Result<Client>>,
        request: Request,
        values: &'a mut Reader,
    ) -> Result<Self> {
        values.read_ahead(SHORT)?;
        let client = client.await?;
        let mut len = usize::MAX;
        if !values.ends_within(SHORT)? {
            let nothing = Batch::with_capacity(values.element, 0).values;
            match client
                .call(request.clone().parameter("chunk", "len").input("values", nothing))
                .await
            {
                Ok(mut answer) => {
                    len = answer.take("len")?.into_values().into_vec::<u64>()?[0] as usize
                }
                // The worker takes no chunks, or the plain request will be refused for the same cause.
                Err(Error::Invalid(_)) => {}
                Err(other) => return Err(other.into()),
            }
        }
        Ok(Self { client, request, values, len, has_begun: false })
    }

    /// The next chunk, and whether it is the last. Even an empty column has one.
    pub fn next(&mut self) -> Result<Option<(Batch, bool)>> {
        if std::mem::replace(&mut self.has_begun, true) && self.values.ends_within(0)? {
            return Ok(None);
        }
        Ok(Some((self.values.batch(self.len)?, self.values.ends_within(0)?)))
    }

    /// Sends what `complete` makes of the job's request.
    pub async fn call(&self, complete: impl FnOnce(Request) -> Request) -> Result<Response> {
        self.client.call(complete(self.request.clone())).await.map_err(about(&self.values.name))
    }
}
