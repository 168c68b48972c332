//! Copies a request's inputs out of shared memory, and its outputs into it.
//!
//! A large tensor goes between its region and the device in pieces, on several threads, since one
//! thread is many times slower than the link.

use std::io;
use std::mem::MaybeUninit;
use std::sync::Arc;

use cl_actors::{Device, Piece};
use cl_actors_arrays::{Values, offload};
use futures::{StreamExt, TryStreamExt, stream};

use super::mapping::Mapping;
use super::{Region, Regions};
use crate::admission::Ticket;
use crate::error::{Result, ensure, invalid, quoted};
use crate::model::{Content, Payload, Place};

/// More threads than this copy no faster.
const MOST_THREADS: usize = 12;

fn threads() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS)
}

/// A place whose region has been found.
#[derive(Clone)]
pub struct Located {
    place: Place,
    region: Arc<Region>,
}

impl Located {
    /// Runs `work` on the mapping and the place's offset in it. Its error names the region.
    fn with<T>(&self, work: impl FnOnce(&Mapping, usize) -> io::Result<T>) -> Result<T> {
        work(&self.region.mapping, self.place.offset as usize)
            .map_err(|cause| invalid!("{}: {cause}", self.place))
    }

    /// A page that the object's new end cuts in two can still be copied, so this follows each copy.
    fn check(&self) -> Result<()> {
        self.with(|mapping, _| mapping.check())
    }

    async fn read_values(self, mut values: Values) -> Result<Content> {
        offload(values.bytes().len(), move || {
            // SAFETY: the two have one layout, and the copy writes only initialised bytes.
            let room = unsafe { &mut *(&raw mut *values.bytes_mut() as *mut [MaybeUninit<u8>]) };
            self.with(|mapping, offset| mapping.read(offset, room))?;
            Ok(Content::Host(values))
        })
        .await
    }

    async fn read_to(&self, device: &Device) -> Result<Content> {
        let len = self.place.bytes as usize;
        let fill = |start: usize| async move {
            let (mut piece, own, count) =
                (device.piece().await?, self.clone(), Piece::CAPACITY.min(len - start));
            offload(count, move || {
                let room = &mut piece.spare_capacity_mut()[..count];
                own.with(|mapping, offset| mapping.read(offset + start, room))?;
                // SAFETY: the read has written these bytes.
                unsafe { piece.set_len(count) };
                Ok(piece)
            })
            .await
        };
        let mut upload = device.begin_upload(len).await?;
        let mut pieces =
            stream::iter((0..len).step_by(Piece::CAPACITY)).map(fill).buffered(threads());
        while let Some(piece) = pieces.try_next().await? {
            upload.append(piece).await?;
        }
        Ok(Content::Device(upload.finish().await?.share()))
    }

    async fn write(&self, content: Content) -> Result<()> {
        match content {
            Content::Host(values) => {
                let own = self.clone();
                let write = |mapping: &Mapping, offset, values: &Values| {
                    mapping.write(offset, values.bytes())
                };
                offload(values.bytes().len(), move || {
                    own.with(|mapping, offset| write(mapping, offset, &values))
                })
                .await?;
            }
            Content::Device(bytes) => {
                let write = |(number, piece): (usize, cl_actors::Result<Piece>)| {
                    let (own, start) = (self.clone(), number * Piece::CAPACITY);
                    offload(Piece::CAPACITY, move || {
                        let piece = piece?;
                        own.with(|mapping, offset| mapping.write(offset + start, &piece))
                    })
                };
                let writes = bytes.into_pieces().await?.enumerate().map(write);
                writes.buffer_unordered(threads()).try_collect::<()>().await?;
            }
            Content::Shared(_) => unreachable!("a worker's outputs lie on the host or the device"),
        }
        self.check()
    }
}

impl Regions<'_> {
    /// Finds a place, and checks that its memory is still there.
    pub fn locate(self, place: Place) -> Result<Located> {
        let located = Located { region: self.find(&place)?, place };
        located.check().map(|()| located)
    }

    /// Replaces the places among the inputs by their values.
    pub async fn read_inputs(
        self,
        inputs: &mut [(String, Payload)],
        ticket: &Ticket,
    ) -> Result<()> {
        let mut shared = Vec::new();
        for (_, payload) in inputs {
            if let Content::Shared(place) = &payload.content {
                shared.push((self.locate(place.clone())?, payload));
            }
        }
        let mut rest: u64 = shared.iter().map(|(located, _)| located.place.bytes).sum();
        ticket.receive_shared(rest)?;
        for (located, payload) in shared {
            let (data_type, count) = (payload.data_type, payload.count());
            payload.content = match ticket.streams_to(data_type, count, rest) {
                Some(device) => located.read_to(&device).await?,
                None => located.clone().read_values(Values::zeros(data_type, count)).await?,
            };
            located.check()?;
            rest -= located.place.bytes;
        }
        Ok(())
    }
}

impl Located {
    /// Moves outputs to the places of their names. If one does not fit, none is written.
    pub async fn write_outputs(
        outputs: &mut [(String, Payload)],
        places: &[(String, Self)],
    ) -> Result<()> {
        let mut moves = Vec::new();
        for (name, payload) in outputs {
            let Some((_, located)) = places.iter().find(|(own, _)| own == name) else { continue };
            let (needed, given) = (payload.bytes() as u64, located.place.bytes);
            ensure!(
                needed <= given,
                "the output {} needs {needed} bytes, but its shared_memory_byte_size is {given}",
                quoted(name)
            );
            let place = Content::Shared(Place { bytes: needed, ..located.place.clone() });
            moves.push((located, std::mem::replace(&mut payload.content, place)));
        }
        for (located, content) in moves {
            located.write(content).await?;
        }
        Ok(())
    }
}
