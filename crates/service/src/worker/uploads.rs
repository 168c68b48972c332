//! The models `upload` and `delete`.

use cl_actors_arrays::{DataType, Footprint, Outline};

use super::compute::{Call, Results};
use super::registry::Entry;
use super::resident::{charge_for_prepared, prepare};
use crate::error::{Result, ensure, invalid};
use crate::model::{ResidentKind, worker_of};

/// The memory that preparing the data takes for a while: a matrix of integers passes the host as `f64`.
fn loading_footprint(kind: ResidentKind, data: &Outline) -> Footprint {
    let is_converted = kind == ResidentKind::Matrix && !data.data_type.is_float();
    let uploaded = Outline::on_device(data.data_type, data.shape.clone());
    if is_converted { uploaded.host_copy(DataType::F64) } else { Footprint::default() }
}

impl Call<'_> {
    pub async fn upload(mut self, entry: &Entry) -> Result<Results> {
        entry.output_names(&[], &self.request)?;
        // Behind NATS, this parameter has routed the request to the handle's worker. It has no other effect.
        if let Some(handle) = self.request.parameters.text("beside", "a handle", Some)? {
            self.resident(handle)?;
        }
        let inputs = &mut self.request.inputs;
        let only = inputs.pop().filter(|_| inputs.is_empty()).and_then(|(name, payload)| {
            Some((ResidentKind::ALL.into_iter().find(|kind| kind.name() == name)?, payload))
        });
        let (kind, payload) =
            only.ok_or_else(|| invalid!("upload takes one input, matrix or sorted or values"))?;
        let array = payload.into_array()?;
        let outline = array.outline();
        self.ticket.reserve_work(loading_footprint(kind, &outline))?;
        let share = self.residents.take_share("the upload", charge_for_prepared(kind, &outline))?;
        let array = prepare(self.context, kind, array).await?;
        Ok((Vec::new(), self.residents.insert([("handle", array, share)])))
    }

    /// Requests that are using the data still finish.
    pub fn delete(self, entry: &Entry) -> Result<()> {
        entry.output_names(&[], &self.request)?;
        ensure!(self.request.inputs.is_empty(), "delete takes no inputs");
        let parameters = &self.request.parameters;
        let handle = parameters
            .text("handle", "a handle that upload gave", |text| worker_of(text).map(|_| text))?;
        let handle = handle.ok_or_else(|| invalid!("the parameter handle is missing"))?;
        match parameters.flag("unless_used")? {
            true => self.residents.abandon(handle),
            false => self.residents.remove(handle),
        }
    }
}
