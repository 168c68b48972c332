//! Declarations for kernels that take views at any offset, and lengths that are on the device.

use super::argument::{InitialContent, Role};
use super::length_rule::LengthRule;
use super::{Declaration, Message};

impl<M: Message, Rest, Out, Range> Declaration<M, Rest, Out, Range> {
    /// Lets the kernel take the [`input`](Self::input) before this as it is: a
    /// [view](crate::SharedMemRef::slice) with no copy, and an array whose length is still on the
    /// device with no wait. The closures should then size their work by its `max_len()`.
    ///
    /// This declares two more parameters, `global const ulong* count` and `ulong4 extent`. The array
    /// begins `extent.x` bytes into its buffer. It has `extent.y` bytes if `count` is null, and else
    /// `min(*count * extent.z, extent.y)`.
    pub fn with_extent(self) -> Self {
        let input = self.declared.last_array();
        self.with::<u64, Rest, Out>(Role::CountOf(input), None)
            .with::<[u64; 4], _, _>(Role::ExtentOf(input), None)
    }

    /// Makes the previous output's length follow that of an input declared `with_extent`: output
    /// length = declared length × input `len()` / input `max_len()`. `parameter` counts the kernel's
    /// parameters from 0.
    pub fn as_long_as(mut self, parameter: usize) -> Self {
        let (output, input) = (self.declared.last_array(), self.declared.index_of(parameter));
        self.declared.length_rules.push(LengthRule { output, source: input, unit: None });
        self
    }

    /// Lets the kernel decide the length of the output before this, which stays on the device with it.
    /// This declares one more parameter, a `global ulong*`, to which the kernel writes how many units
    /// of `unit_bytes` it has filled from the start. That size is a whole number of the output's elements.
    pub fn counted(mut self, unit_bytes: usize) -> Self {
        let (output, source) = (self.declared.last_array(), self.declared.arguments.len());
        self.declared.length_rules.push(LengthRule { output, source, unit: Some(unit_bytes) });
        self.with::<u64, _, _>(Role::New(Box::new(|_| 1), InitialContent::Anything), None)
    }
}
