//! A declaration without its types.

use std::sync::Arc;

use super::argument::{Argument, Of};
use super::length_rule::LengthRule;
use super::{NdRange, Program};
use crate::error::Result;

pub(super) struct Declared {
    pub program: Program,
    pub kernel: String,
    pub stage: Arc<str>,
    pub arguments: Vec<Argument>,
    pub range: Option<Of<Result<NdRange>>>,
    pub direct: bool,
    pub length_rules: Vec<LengthRule>,
}

impl Declared {
    pub fn new(program: Program, kernel: &str) -> Box<Self> {
        Box::new(Self {
            program,
            kernel: kernel.to_owned(),
            stage: kernel.into(),
            arguments: Vec::new(),
            range: None,
            direct: false,
            length_rules: Vec::new(),
        })
    }

    pub fn add(&mut self, argument: Argument) {
        self.arguments.push(argument);
    }

    /// The index of the latest argument that is a parameter. The signature check sees that it is an array.
    pub fn last_array(&self) -> usize {
        self.arguments.iter().rposition(Argument::is_parameter).unwrap_or(usize::MAX)
    }

    /// Where among the arguments one of the kernel's parameters stands.
    pub fn index_of(&self, parameter: usize) -> usize {
        let mut places = (0..self.arguments.len()).filter(|&at| self.arguments[at].is_parameter());
        places.nth(parameter).unwrap_or(usize::MAX)
    }
}
