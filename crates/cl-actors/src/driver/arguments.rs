//! A kernel's arguments. Most stay the same from launch to launch, and the driver gets only the others.

use std::ptr;

use super::command::{Binding, Changes};
use super::{Buffer, Grid};
use crate::error::Result;

#[derive(Clone, Debug)]
struct Argument {
    binding: Binding,
    /// A buffer's id, or 0. Its handle would not do, since a later buffer may get the same.
    id: u64,
    is_changed: bool,
}

#[derive(Debug)]
pub(crate) struct Arguments {
    all: Vec<Argument>,
    /// The local size that the driver has launched the kernel with, and with at least as much local
    /// memory as now. It has no reason to refuse another such launch.
    proven: Option<Option<[usize; 3]>>,
}

impl Arguments {
    pub(super) fn new(count: usize) -> Self {
        let unset = Argument { binding: Binding::Local(0), id: u64::MAX, is_changed: true };
        Self { all: vec![unset; count], proven: None }
    }

    /// Without a buffer the kernel gets a null pointer.
    pub fn set_buffer(&mut self, index: usize, buffer: Option<&Buffer>) {
        let (raw, id) = buffer.map_or((ptr::null_mut(), 0), |buffer| (buffer.raw(), buffer.id));
        if self.all[index].id != id {
            self.all[index] = Argument { binding: Binding::Buffer(raw), id, is_changed: true };
        }
    }

    pub fn set_local(&mut self, index: usize, bytes: usize) {
        let Argument { binding, is_changed, .. } = &mut self.all[index];
        if let Binding::Local(before) = binding
            && *before != bytes
        {
            self.proven = self.proven.filter(|_| bytes < *before);
            (*before, *is_changed) = (bytes, true);
        }
    }

    /// # Safety
    /// The parameter is passed by value: else the driver would take the bytes for a handle.
    pub unsafe fn set_value(&mut self, index: usize, bytes: &[u8]) {
        let Argument { binding, is_changed, .. } = &mut self.all[index];
        if !matches!(binding, Binding::Value(before) if **before == *bytes) {
            (*binding, *is_changed) = (Binding::Value(bytes.into()), true);
        }
    }

    /// Calls `submit` with the changes, and with whether the driver has taken such a launch before.
    pub(super) fn launch(
        &mut self,
        grid: &Grid,
        submit: impl FnOnce(Changes, bool) -> Result<()>,
    ) -> Result<()> {
        let changed = self.all.iter().enumerate().filter(|(_, argument)| argument.is_changed);
        let changes = changed.map(|(index, argument)| (index, argument.binding.clone())).collect();
        submit(changes, self.proven == Some(grid.local))?;
        self.all.iter_mut().for_each(|argument| argument.is_changed = false);
        self.proven = Some(grid.local);
        Ok(())
    }
}
