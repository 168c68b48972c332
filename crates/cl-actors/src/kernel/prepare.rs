//! From a declaration to what launches its kernel.

use super::argument::{Of, Role};
use super::declared::Declared;
use super::groups::{Grouping, is_oblivious};
use super::launch::Launcher;
use super::{NdRange, signature};
use crate::error::Result;

impl Declared {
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
