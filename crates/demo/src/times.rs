//! The times that the demos print.

use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::Setup;

pub fn millis(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}

impl Setup {
    /// A request's answer, and the device's time in its kernels, from OpenCL's events.
    pub async fn with_kernel_time<T>(
        &self,
        request: impl Future<Output = cl_actors::Result<T>>,
    ) -> Result<(T, Duration)> {
        let trace = self.system.trace();
        let before = trace.kernel_time().await;
        let answer = request.await?;
        Ok((answer, trace.kernel_time().await - before))
    }

    /// Prints the times of a job that began at `start`, and took `set_up` to get ready.
    pub fn print_times(
        &mut self,
        start: Instant,
        set_up: Duration,
        kernels: Duration,
    ) -> Result<()> {
        for (what, time) in [("set-up", set_up), ("kernel", kernels), ("total", start.elapsed())] {
            writeln!(self.out, "{:13}{:10.3} ms", format!("{what} time:"), millis(time))?;
        }
        Ok(())
    }
}
