//! Progress bars on standard error, if that is a terminal.

use std::sync::LazyLock;

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

/// A file of fewer bytes is read too quickly to need a bar.
const LONG_FILE: u64 = 1 << 26;

const STEPS: u64 = 10_000;

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// A bar for reading a file of this size. It is hidden for a short file.
pub fn bar(name: &str, bytes: u64) -> ProgressBar {
    if bytes < LONG_FILE {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}%, {eta} left")
        .expect("the template is valid");
    BARS.add(
        ProgressBar::new(STEPS)
            .with_style(style)
            .with_message(name.to_owned())
            .with_finish(ProgressFinish::AndClear),
    )
}

/// `done` goes from 0 to 1.
pub fn set(bar: &ProgressBar, done: f32) {
    bar.set_position((done * STEPS as f32) as u64);
}

/// Hides all bars, so that they do not mix with results that go to the terminal.
pub fn hide() {
    let _ = BARS.clear();
    BARS.set_draw_target(ProgressDrawTarget::hidden());
}
