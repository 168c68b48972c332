//! Gives a launch's outputs the lengths that stay on the device.

use super::argument::{Argument, ArgumentValue};
use crate::error::{Error, Result};
use crate::memory::{Data, Length, Region};

/// How an output gets a length that is on the device. The indices are those of arguments.
#[derive(Clone, Copy)]
pub(super) struct LengthRule {
    pub output: usize,
    /// If `unit` is set, the kernel writes a count of units of that many bytes. Otherwise this is the
    /// index of the input whose length the output follows.
    pub source: usize,
    pub unit: Option<usize>,
}

impl LengthRule {
    /// Refuses an output that would get only a part of an element for each unit of its input's length.
    pub fn check(&self, arguments: &[Argument], values: &[ArgumentValue]) -> Result<()> {
        let (Some(input), ArgumentValue::Size(bytes)) =
            (values[self.source].region(), &values[self.output])
        else {
            return Ok(());
        };
        match scaled_unit(input, *bytes) {
            Some((unit, is_exact))
                if !(is_exact && unit.is_multiple_of(arguments[self.output].element_size)) =>
            {
                Err(Error::invalid(
                    "an output that is as_long_as an input must have a whole number of elements for each of the input's",
                ))
            }
            _ => Ok(()),
        }
    }

    pub fn apply(&self, values: &mut [ArgumentValue]) {
        let (Some(source), Some(made)) =
            (values[self.source].region(), values[self.output].region())
        else {
            return;
        };
        let length = match self.unit {
            Some(unit) => Some(Length::new(source.block.clone(), unit)),
            None => (source.length.as_ref().zip(scaled_unit(source, made.bytes)))
                .map(|(length, (unit, _))| length.with_unit(unit)),
        };
        if let ArgumentValue::Array(Data::Device(made)) = &mut values[self.output] {
            made.length = length;
        }
    }
}

/// The unit of an output of so many `bytes` that follows the length of `input`, and whether it is exact.
fn scaled_unit(input: &Region, bytes: usize) -> Option<(usize, bool)> {
    let product = input.length.as_ref()?.unit as u128 * bytes as u128;
    let unit = product.checked_div(input.bytes as u128)?;
    Some((unit as usize, product.is_multiple_of(input.bytes as u128)))
}
