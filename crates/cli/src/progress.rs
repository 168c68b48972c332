//! Progress bars on standard error, if that is a terminal.

use std::sync::LazyLock;

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

/// A file with fewer values is read too quickly to need a bar.
const LONG_FILE: usize = 1 << 24;

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// A bar for reading so many values.
pub fn bar(name: &str, len: usize) -> ProgressBar {
    if len < LONG_FILE {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}%, {eta} left")
        .expect("the template is valid");
    BARS.add(
        ProgressBar::new(len as u64)
            .with_style(style)
            .with_message(name.to_owned())
            .with_finish(ProgressFinish::AndClear),
    )
}

/// Leaves the terminal to the results.
pub fn hide() {
    let _ = BARS.clear();
    BARS.set_draw_target(ProgressDrawTarget::hidden());
}
