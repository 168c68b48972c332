//! Writes results as text, with a line for each row.

use std::io::Write;
use std::ops::Range;

use anyhow::Result;
use cl_actors_service::with_type;

use super::encoder::{Encoder, ResultInfo};
use crate::gaps::ValuesWithGaps;
use crate::prefetch::cores;
use crate::staged::Staged;

/// How many values a thread turns into text at a time.
const PART_LEN: usize = 1 << 15;

struct Text {
    out: Staged,
    width: usize,
    separator: u8,
}

pub fn begin(out: Staged, info: &ResultInfo, separator: u8) -> Box<dyn Encoder> {
    Box::new(Text { out, width: info.width(), separator })
}

impl Encoder for Text {
    fn write(&mut self, ValuesWithGaps { values, gaps }: ValuesWithGaps) -> Result<()> {
        with_type!(values.data_type(), T => self.write_all(&values.into_vec::<T>()?, &gaps))
    }

    fn finish(self: Box<Self>) -> Result<Staged> {
        Ok(self.out)
    }
}

impl Text {
    /// Formats parts of the values on several threads, and writes the parts in their order.
    fn write_all<T: Digits>(&mut self, values: &[T], gaps: &[usize]) -> Result<()> {
        let (width, separator, parts) =
            (self.width, self.separator, values.len().div_ceil(PART_LEN));
        let text_of = move |part: usize| {
            let range = part * PART_LEN..values.len().min((part + 1) * PART_LEN);
            text_of(values, gaps, range, width, separator)
        };
        let threads = cores().min(parts);
        if threads <= 1 {
            return Ok((0..parts).try_for_each(|part| self.out.write_all(&text_of(part)))?);
        }
        std::thread::scope(|scope| {
            let start = |first: usize| {
                let (sender, receiver) = std::sync::mpsc::sync_channel(2);
                let mut own = (first..parts).step_by(threads);
                let work = move || own.try_for_each(|part| sender.send(text_of(part))).is_ok();
                std::thread::Builder::new().spawn_scoped(scope, work).map(|_| receiver)
            };
            let receivers = (0..threads).map(start).collect::<Result<Vec<_>, _>>()?;
            (0..parts)
                .try_for_each(|part| Ok(self.out.write_all(&receivers[part % threads].recv()?)?))
        })
    }
}

fn text_of<T: Digits>(
    values: &[T],
    gaps: &[usize],
    range: Range<usize>,
    width: usize,
    separator: u8,
) -> Vec<u8> {
    let mut text = Vec::with_capacity(20 * range.len());
    let mut gaps = gaps[gaps.partition_point(|&gap| gap < range.start)..].iter().peekable();
    let mut column = range.start % width;
    for index in range {
        match gaps.next_if(|&&gap| gap == index) {
            Some(_) => text.extend(b"nan"),
            None => values[index].push_to(&mut text),
        }
        column = if column + 1 == width { 0 } else { column + 1 };
        text.push(if column == 0 { b'\n' } else { separator });
    }
    text
}

pub(super) trait Digits: Copy + Sync {
    fn push_to(self, text: &mut Vec<u8>);
}

macro_rules! digits {
    ($($integer:ty)*; $($float:ty: $end:literal)*) => {
        $(impl Digits for $integer {
            fn push_to(self, text: &mut Vec<u8>) {
                text.extend(itoa::Buffer::new().format(self).as_bytes());
            }
        })*
        $(impl Digits for $float {
            /// Appends the fewest digits that read back to the same bits, laid out as `Debug` does.
            /// zmij is several times as fast as `Debug`, but switches to exponents at other
            /// magnitudes, so it is used only where both agree.
            fn push_to(self, text: &mut Vec<u8>) {
                if self == 0.0 || (1e-4..$end).contains(&self.abs()) {
                    text.extend(zmij::Buffer::new().format_finite(self).as_bytes());
                } else {
                    let _ = write!(text, "{self:?}");
                }
            }
        })*
    };
}

digits!(u32 i32 u64 i64; f32: 1e12 f64: 1e15);
