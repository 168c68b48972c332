//! A call of an operation that serves to warm up its kernels and to test a device.

use crate::element::{DataType, Tensor, Values};
use crate::error::{Error, Result};
use crate::parameter::{Parameter, Parameters};

/// Works out an output on the host, from the values of each input.
type Reference = fn(&[Vec<u32>]) -> Vec<f64>;

/// A call of an operation on whole numbers, which can be given in any element type.
#[derive(Clone, Debug)]
pub struct Sample {
    /// The call's parameters.
    pub parameters: Parameters,
    /// Whether it uses kernels that only an option needs, such as `op = "min"`.
    pub is_optional: bool,
    pub(super) needs_floats: bool,
    shapes: Vec<Vec<usize>>,
    values: Vec<Vec<u32>>,
    expected: Option<(&'static str, Reference)>,
    /// The allowed error, in units of the result type's epsilon.
    tolerance: f64,
}

/// `len` whole numbers below 50 in no order. Every type holds them, and `f32` the sum of 300,000.
pub(crate) fn small_numbers(len: usize) -> Vec<u32> {
    (0..len as u32).map(|place| (place.wrapping_mul(2_654_435_761) >> 16) % 50).collect()
}

impl Sample {
    /// A call with these vectors as its inputs.
    pub(crate) fn new(inputs: impl Into<Vec<Vec<u32>>>) -> Self {
        let values: Vec<Vec<u32>> = inputs.into();
        Self {
            parameters: Parameters::default(),
            is_optional: false,
            needs_floats: false,
            shapes: values.iter().map(|input| vec![input.len()]).collect(),
            values,
            expected: None,
            tolerance: 0.0,
        }
    }

    /// Cuts the first input into so many rows, and drops what is left over.
    pub(crate) fn in_rows(mut self, rows: usize) -> Self {
        let columns = self.values[0].len() / rows;
        self.values[0].truncate(rows * columns);
        self.shapes[0] = vec![rows, columns];
        self
    }

    /// Sets a parameter, which makes the sample optional.
    pub(crate) fn with(self, name: &str, value: impl Into<Parameter>) -> Self {
        Self { parameters: self.parameters.with(name, value), is_optional: true, ..self }
    }

    pub(crate) fn optional(self, is_optional: bool) -> Self {
        Self { is_optional, ..self }
    }

    /// For an operation that works in floats whatever it is given.
    pub(crate) fn floats_only(self) -> Self {
        Self { needs_floats: true, ..self }
    }

    /// Says what one of the outputs must be.
    pub(crate) fn expecting(self, output: &'static str, reference: Reference) -> Self {
        Self { expected: Some((output, reference)), ..self }
    }

    /// Allows each result to be off by so many times its type's epsilon.
    pub(crate) fn within(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    pub(super) fn checked_output(&self) -> Option<&'static str> {
        self.expected.map(|(name, _)| name)
    }

    /// Turns an input's values into 0 and 1, which are all that a boolean holds.
    pub(super) fn make_flags(&mut self, place: usize) {
        self.values[place].iter_mut().for_each(|value| *value = (*value).min(1));
    }

    pub(super) fn input(&self, place: usize, data_type: DataType) -> Result<Tensor> {
        let values = Values::from(self.values[place].clone()).into_type(data_type)?;
        Tensor::new(self.shapes[place].clone(), values)
    }

    /// An error that names the first result which differs from the reference.
    pub(super) fn compare(&self, found: Values) -> Result<()> {
        let Some((_, reference)) = self.expected else { return Ok(()) };
        let is_single = found.data_type() == DataType::F32;
        let tolerance = self.tolerance * if is_single { f32::EPSILON.into() } else { f64::EPSILON };
        let (found, expected) = (found.into_vec::<f64>()?, reference(&self.values));
        if found.len() != expected.len() {
            return Err(Error::Device(format!("{} results, not {}", found.len(), expected.len())));
        }
        let is_right = |place: &usize| (found[*place] - expected[*place]).abs() <= tolerance;
        match (0..found.len()).find(|place| !is_right(place)) {
            Some(place) => {
                let (found, expected) = (found[place], expected[place]);
                Err(Error::Device(format!("result {place} is {found}, not {expected}")))
            }
            None => Ok(()),
        }
    }
}
