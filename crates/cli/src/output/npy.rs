//! Writes results as a `.npy` file. The header is rewritten if the length or the type has changed.

use std::io::{SeekFrom, Write};

use anyhow::{Context, Result, anyhow};
use cl_actors::bytemuck::{cast_slice, cast_slice_mut};
use cl_actors_kernels::Class;
use cl_actors_service::{DataType, Values, with_type};

use super::encoder::{Encoder, ResultInfo};
use crate::gaps::ValuesWithGaps;
use crate::staged::Staged;

struct Npy {
    out: Staged,
    info: ResultInfo,
    /// How many values have been written, or `None` before the header is.
    len: Option<usize>,
    is_header_right: bool,
}

pub fn begin(out: Staged, info: ResultInfo) -> Box<dyn Encoder> {
    Box::new(Npy { out, is_header_right: info.is_counted, info, len: None })
}

impl Encoder for Npy {
    fn write(&mut self, mut batch: ValuesWithGaps) -> Result<()> {
        let len = self.start()?;
        // As in pandas, integers with a gap become floats.
        if !batch.gaps.is_empty() && !self.info.element.is_float() {
            self.widen(len)?;
        }
        self.len = Some(len + batch.len());
        if self.info.element.is_float() && !batch.values.data_type().is_float() {
            batch.clear_gaps();
            batch.values = floats(batch.values, len)?.into();
        }
        match self.info.element {
            DataType::F32 => batch.fill_gaps(f32::NAN),
            DataType::F64 => batch.fill_gaps(f64::NAN),
            _ => {}
        }
        Ok(self.out.write_all(batch.values.into_type(self.info.element)?.bytes())?)
    }

    fn finish(mut self: Box<Self>) -> Result<Staged> {
        let len = self.start()?;
        if !self.is_header_right {
            self.info.shape[0] = len / self.info.width().max(1);
            let header = self.header();
            self.out.file()?.rewind()?;
            self.out.write_all(&header)?;
        }
        Ok(self.out)
    }
}

impl Npy {
    /// Writes the header unless that is done. Returns how many values follow it so far.
    fn start(&mut self) -> Result<usize> {
        if self.len.is_none() {
            let (header, len) = (self.header(), self.info.shape.iter().product::<usize>());
            self.out.reserve(header.len() + len * self.info.element.bytes());
            self.out.write_all(&header)?;
        }
        Ok(*self.len.get_or_insert(0))
    }

    /// The header. As in NumPy, it is padded so that its length does not depend on the first size.
    fn header(&self) -> Vec<u8> {
        let sizes: Vec<String> = self.info.shape.iter().map(|size| format!("{size},")).collect();
        let kind = match self.info.element.class() {
            Class::Boolean => 'b',
            Class::Unsigned => 'u',
            Class::Signed => 'i',
            Class::Float => 'f',
        };
        // The service's crate builds only for little-endian machines.
        let size = self.info.element.bytes();
        let descr = format!("'{}{kind}{size}'", if size == 1 { '|' } else { '<' });
        let text = format!(
            "{{'descr': {descr}, 'fortran_order': False, 'shape': ({}), }}",
            sizes.join(" ")
        );
        let backlog = 21 - sizes.first().map_or(0, String::len);
        let len = (10 + text.len() + backlog + 1).next_multiple_of(64) - 10;
        let text = format!("{text:0$}\n", len - 1);
        [b"\x93NUMPY\x01\x00", &(len as u16).to_le_bytes()[..], text.as_bytes()].concat()
    }

    /// Converts the integers in the file to `f64` in place. It works from the end, since the floats
    /// may take more bytes.
    fn widen(&mut self, len: usize) -> Result<()> {
        const PART_LEN: usize = 1 << 18;
        let (start, file) = (self.header().len(), self.out.file()?);
        let position = |index: usize, size: usize| SeekFrom::Start((start + index * size) as u64);
        for first in (0..len).step_by(PART_LEN).rev() {
            let integers: Values = with_type!(self.info.element, T => {
                let mut integers = vec![T::default(); PART_LEN.min(len - first)];
                file.seek(position(first, size_of::<T>()))?;
                file.read_exact(cast_slice_mut(&mut integers)).context("it cannot be read back")?;
                integers.into()
            });
            file.seek(position(first, size_of::<f64>()))?;
            file.write_all(cast_slice(&floats(integers, first)?))?;
        }
        file.seek(position(len, size_of::<f64>()))?;
        (self.info.element, self.is_header_right) = (DataType::F64, false);
        Ok(())
    }
}

fn floats(integers: Values, first: usize) -> Result<Vec<f64>> {
    integers.convert(first, None).map_err(|error| {
        anyhow!("a gap in a .npy file is a NaN of f64, and {error}; write .parquet or text instead")
    })
}
