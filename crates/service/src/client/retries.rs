//! When to try a request again.

use std::time::Duration;

use crate::error::{Error, Result, is_transient};

const FIRST_PAUSE: Duration = Duration::from_millis(40);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

pub(super) struct Retries {
    most: u32,
    failed: u32,
    last: Option<Error>,
    has_met_lost_device: bool,
}

impl Retries {
    pub fn new(most: u32) -> Self {
        Self { most, failed: 0, last: None, has_met_lost_device: false }
    }

    /// Pauses before the next try, or gives the error to end with. The pauses are random, so that
    /// callers who were refused together do not come back together.
    pub async fn after(&mut self, error: Error) -> Result<()> {
        self.failed += 1;
        // A request that made two devices fail must not be retried, here or by an upstream client,
        // or it could crash every worker.
        if matches!(error, Error::Device(_))
            && std::mem::replace(&mut self.has_met_lost_device, true)
        {
            return Err(Error::Internal(format!(
                "a device failed under this request twice, so it may be the cause, and is given up: {error}"
            )));
        }
        if is_transient(&error) && self.failed < self.most {
            let pause =
                FIRST_PAUSE.saturating_mul(1 << (self.failed - 1).min(16)).min(LONGEST_PAUSE);
            tracing::debug!(%error, failed = self.failed, "trying again");
            self.last = Some(error);
            tokio::time::sleep(pause.mul_f64(rand::random_range(0.5..1.5))).await;
            return Ok(());
        }
        Err(match (&error, &self.last) {
            // What made the worker leave says more than that it has left.
            (Error::Unreachable(_), Some(last)) => {
                Error::Unreachable(format!("{last}; then: {error}"))
            }
            (_, Some(_)) if is_transient(&error) => {
                error.within(format_args!("after {} tries", self.failed))
            }
            _ => error,
        })
    }
}
