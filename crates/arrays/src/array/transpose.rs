//! Transposes a table where it lies: on the host or on the device.

use cl_actors::bytemuck::{Pod, cast_slice};

use super::storage::Storage;
use super::value::Array;
use crate::context::CallContext;
use crate::element::{Values, with_element};
use crate::error::Result;
use crate::offload::offload;

impl Array {
    /// The transpose of the values as a table of so many `rows` and `columns`.
    pub(crate) async fn transposed(
        self,
        context: CallContext<'_>,
        [rows, columns]: [usize; 2],
    ) -> Result<Self> {
        let storage = match self.storage {
            empty if rows == 0 || columns == 0 => empty,
            Storage::Host(table) => Storage::Host(transposed(table, columns).await?),
            Storage::Device(table) => Storage::Device(
                context.actors.transposed(self.data_type, table, [rows, columns]).await?,
            ),
        };
        Ok(Self::new(self.data_type, vec![columns, rows], storage))
    }
}

pub(crate) async fn transposed(table: Values, width: usize) -> Result<Values> {
    fn transpose<T: Pod>(table: &[T], width: usize) -> Vec<T> {
        let mut columns = Vec::with_capacity(table.len());
        (0..width).for_each(|column| columns.extend(table[column..].iter().step_by(width)));
        columns
    }
    offload(table.len(), move || {
        Ok(with_element!(table.data_type(), T => transpose::<T>(cast_slice(table.bytes()), width).into()))
    })
    .await
}
