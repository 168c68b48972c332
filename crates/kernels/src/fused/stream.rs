//! Takes host arrays through a pass chunk by chunk. A chunk is whole tiles, so the results have the
//! bits of a pass at once.

use cl_actors::{AnyArray, ArrayKind, Conveyor, Error, Result};

use super::actors::{PassActors, Phased};
use super::hooks::{Store, Stored};
use super::launch::{Extent, PassCall};
use crate::chunks::tiles_in_a_chunk;
use crate::route::owned;

impl PassActors {
    /// Runs a pass that [can stream](super::Pass::can_stream) on arrays in host memory. `call` has all but
    /// those. Each array among the outputs is a host vector of its `kind`, and single values stay on the
    /// device.
    pub fn stream(
        &self,
        conveyor: &Conveyor,
        call: PassCall,
        arrays: &[&[u8]],
        kinds: &[ArrayKind],
    ) -> Result<Vec<AnyArray>> {
        let (hooks, layout, device) =
            (&self.kernel.hooks, self.kernel.layout, self.program.device());
        let len = hooks.lead.map_or(call.len, |lead| arrays[lead].len() / hooks.arrays[lead].bytes);
        let is_whole = |(array, stored): (&&[u8], &Stored)| array.len() == len * stored.bytes;
        if hooks.reads_elsewhere || !arrays.iter().zip(&hooks.arrays).all(is_whole) {
            return Err(Error::invalid(
                "only arrays that are as long as their pass can go in chunks",
            ));
        }
        let widths = hooks
            .arrays
            .iter()
            .chain(hooks.outputs.iter().map(|(_, own)| own))
            .map(|own| own.bytes);
        let width = widths.clone().max().unwrap_or(1).max(widths.sum::<usize>() / 4);
        let chunk_len =
            tiles_in_a_chunk(device, layout.tiling.tile_len * width) * layout.tiling.tile_len;

        // What a selection keeps is collected in memory that has room for all, and then copied.
        let mut results = Vec::new();
        for (&(store, stored), kind) in hooks.outputs.iter().zip(kinds) {
            let kind = if matches!(store, Store::Each { .. }) {
                *kind
            } else {
                ArrayKind::of::<Vec<u8>>()
            };
            let len = if store == Store::Single { 0 } else { len };
            results.push(kind.zeros(device, len.saturating_mul(stored.bytes))?);
        }
        let mut rests = Vec::from_iter(results.iter_mut().filter_map(AnyArray::on_host_mut));
        let part = |array: usize, origin: usize| {
            let (all, bytes) = (arrays[array], hooks.arrays[array].bytes);
            &all[origin * bytes..(origin + chunk_len).min(len) * bytes]
        };
        let origins = (0..len.max(1)).step_by(chunk_len);
        let chunks = origins
            .map(|origin| (origin, if arrays.is_empty() { &[][..] } else { part(0, origin) }));
        let (extent, outputs) = (Extent::default(), vec![None; kinds.len()]);
        let mut state = Some(Phased { call, extent, ledger: None, outputs });
        conveyor.each(
            chunks,
            |(_, first)| first,
            |first, (origin, _)| {
                let mut phased = state.take().expect("no chunk follows one that failed");
                let others = (1..arrays.len()).map(|array| conveyor.upload(part(array, origin)));
                let uploaded = [Ok(first)].into_iter().chain(others).take(arrays.len());
                phased.call.arrays =
                    uploaded.map(|array| Ok(array?.share())).collect::<Result<_>>()?;
                let (all_tiles, chunk) = (layout.tiles(len), origin / chunk_len);
                phased.extent =
                    Extent { len: chunk_len.min(len - origin), origin, all_tiles, chunk };
                let phased = state.insert(conveyor.run(&self.chunk, phased)?);
                let written = phased.outputs.iter_mut().zip(&mut rests).zip(&hooks.outputs);
                let downloads = written.filter(|(_, own)| own.0 != Store::Single).filter_map(
                    |((output, rest), _)| {
                        let output = owned(output.take()?);
                        let target = rest.split_off_mut(..output.len())?;
                        Some((output, target))
                    },
                );
                Ok(Vec::from_iter(downloads))
            },
        )?;
        let unused = Vec::from_iter(rests.into_iter().map(|rest| rest.len()));
        let singles = conveyor.run(&self.finish, state.expect("every chunk has passed"))?.outputs;

        for (output, single) in singles.into_iter().enumerate() {
            if let Some(single) = single {
                results[output] = AnyArray::new(single);
            } else if hooks.outputs[output].0 == Store::Kept {
                let all = results[output].on_host().unwrap_or_default();
                let filled = &all[..all.len() - unused[output]];
                let mut kept = kinds[output].zeros(device, filled.len())?;
                kept.on_host_mut().unwrap_or_default().copy_from_slice(filled);
                results[output] = kept;
            }
        }
        Ok(results)
    }
}
