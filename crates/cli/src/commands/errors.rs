//! Adds the command's context to a worker's errors.

use cl_actors_service::Error;

/// Names the file in an error that its values may have caused.
pub fn name_file(file: &str) -> impl FnOnce(Error) -> anyhow::Error {
    move |error| match error {
        Error::Invalid(_) | Error::Overflow(_) | Error::TooLarge(_) => {
            anyhow::Error::new(error).context(file.to_owned())
        }
        other => other.into(),
    }
}
