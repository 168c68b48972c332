//! A declaration without its types.

use std::sync::Arc;

use super::argument::{Argument, Of, Role};
use super::groups::{Grouping, is_oblivious};
use super::launch::Launcher;
use super::length_rule::LengthRule;
use super::{NdRange, Program, signature};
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

    /// Checks it against the kernel's signature, and gives its range and what launches the kernel. Blocks.
    pub fn into_launcher(self) -> Result<(Of<Result<NdRange>>, Launcher)> {
        let kernel = self.program.create_kernel(&self.kernel)?;
        let parameters = signature::check(&self, &kernel)?;
        let Self { program, mut arguments, range, length_rules, .. } = self;
        let passed = arguments.iter_mut().filter(|argument| argument.is_parameter());
        for (index, argument) in passed.enumerate() {
            match &mut argument.role {
                Role::State { is_written, .. } => {
                    *is_written = parameters.get(index).is_none_or(|real| real.is_writable());
                }
                &mut Role::Sampler(sampler) => {
                    let handle = program.device.core().context.sampler(sampler)?;
                    argument.role = Role::constant(&handle.expose_provenance().to_ne_bytes());
                }
                _ => {}
            }
        }
        let is_oblivious = is_oblivious(program.source(), &program.options);
        let grouping = Grouping::new(program.device.info(), kernel.max_group_size, is_oblivious);
        let range = range.expect("only a declaration with a range can be spawned");
        Ok((range, Launcher::new(kernel, grouping, parameters, arguments, length_rules)))
    }
}
