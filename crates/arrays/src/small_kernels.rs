//! The actors of `small_kernels.cl`: conversions and other simple passes between the steps of a plan.

use cl_actors::{Device, DeviceKind, Error, MemRef, NdRange, Pipeline, SharedMemRef, Status};
use cl_actors_kernels::Class;

use crate::actor_cache::{ActorCache, Variant};
use crate::element::DataType;
use crate::error::Result;

/// The results that one work-group makes.
const TILE_LEN: usize = 4096;
const GPU_GROUP_SIZE: usize = 256;

pub(crate) const INEXACT_PRODUCT: &str =
    "these integers' sums could pass 2^53, where they would be rounded; only floats may be";

/// An array of any element type on the device.
pub(crate) type Bytes = SharedMemRef<u8>;

/// The two arrays that are read, and the number of values in each.
type Operands = (Bytes, Bytes, u64);

/// What a small kernel makes of an array.
#[derive(Clone, Copy)]
pub(crate) enum SmallKernel {
    /// The same values in another type, where `f16` is made only from `f32`. It is an error if any would change.
    Convert(DataType),
    /// A boolean for each value, which is true unless the value is 0.
    Flags,
    /// The magnitudes of floats.
    Magnitudes,
    /// A boolean for each value, which is true if it is less than the second array's.
    IsLess,
    /// Sums in `f64` as `i64`. It is an error if the second array's bound reaches 2^53.
    Whole,
}

impl SmallKernel {
    /// The name of the macro that picks it, and the type of its results.
    fn name_and_result(self, from: DataType) -> (&'static str, DataType) {
        match self {
            Self::Convert(to) => ("CONVERT", to),
            Self::Flags => ("FLAGS", DataType::Bool),
            Self::Magnitudes => ("MAGNITUDES", from),
            Self::IsLess => ("IS_LESS", DataType::Bool),
            Self::Whole => ("WHOLE", DataType::I64),
        }
    }

    /// Runs on one array of the type `from`.
    pub async fn map(self, actors: &ActorCache, from: DataType, values: Bytes) -> Result<Bytes> {
        self.zip(actors, from, [values.clone(), values]).await
    }

    /// Runs on two arrays of one length and of the type `from`.
    pub async fn zip(
        self,
        actors: &ActorCache,
        from: DataType,
        [x, y]: [Bytes; 2],
    ) -> Result<Bytes> {
        let len = x.len() / from.bytes();
        self.send(actors, from, (x, y, len as u64)).await
    }

    async fn send(self, actors: &ActorCache, from: DataType, message: Operands) -> Result<Bytes> {
        let (name, to) = self.name_and_result(from);
        let variant = Variant::new(name, from).with([to as u8, 0]);
        let actor = actors.get(variant, |device| Box::pin(self.spawn(device, from))).await?;
        Ok(actor.send(message).await?.share())
    }

    async fn spawn(
        self,
        device: &Device,
        from: DataType,
    ) -> cl_actors::Result<Pipeline<Operands, MemRef<u8>>> {
        let (name, to) = self.name_and_result(from);
        let uses_double = [from, to].contains(&DataType::F64);
        if uses_double && !device.info().has_f64 {
            let device = device.name();
            return Err(Error::Unsupported(format!(
                "{device} has no f64; use f32, or another device"
            )));
        }
        let number = from.wide();
        let integer = if from.is_float() { to } else { number };
        let value_bits = 8 * integer.bytes() - usize::from(integer.class() == Class::Signed);
        let flags = [
            (name, true),
            ("USES_DOUBLE", uses_double),
            ("FROM_HALF", from == DataType::F16),
            ("FROM_BOOL", from == DataType::Bool),
            ("FROM_FLOAT", from.is_float()),
            ("TO_HALF", to == DataType::F16),
            ("TO_BOOL", to == DataType::Bool),
            ("TO_FLOAT", to.is_float()),
        ];
        let mut options = format!(
            "-D FROM={} -D NUMBER={} -D TO={} -D INTEGER_END=0x1p{value_bits}f -D TILE_LEN={TILE_LEN}",
            from.in_kernels(),
            number.in_kernels(),
            to.in_kernels()
        );
        for (flag, _) in flags.into_iter().filter(|(_, is_set)| *is_set) {
            options += &format!(" -D {flag}=1");
        }
        let program = device.build_with(include_str!("small_kernels.cl"), &options).await?;
        // On a CPU, one work-item runs through its tile in order.
        let group_size = match device.info().kind {
            DeviceKind::Gpu => program.max_work_group_size("each")?.min(GPU_GROUP_SIZE),
            _ => 1,
        };
        let len = |&(.., len): &Operands| len as usize;
        let declared = program
            .kernel::<Operands>("each")
            .named(&if let Self::Whole = self { "matvec".to_owned() } else { name.to_lowercase() })
            .input()
            .input()
            .scalar_sent()
            .whole_output::<MemRef<u8>>(move |message| len(message) * to.bytes())
            .status(move |status| self.explain(from, status))
            .try_range(move |message| {
                let bytes = len(message) * from.bytes();
                if message.0.len() != bytes || message.1.len() != bytes {
                    return Err(Error::invalid("the arrays of a small kernel differ in length"));
                }
                Ok(NdRange::groups(len(message).div_ceil(TILE_LEN), group_size))
            });
        // SAFETY: both arrays have so many values. The kernel reads only those,
        // and writes each result once.
        unsafe { declared.direct().spawn() }.await
    }

    fn explain(self, from: DataType, [complement, ..]: Status) -> Error {
        match self {
            Self::Convert(to) => Error::invalid(format!(
                "{to} cannot hold the value at index {} of an array of {from}",
                !complement
            )),
            _ => Error::Overflow(INEXACT_PRODUCT.to_owned()),
        }
    }
}
