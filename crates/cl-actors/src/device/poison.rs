//! The pattern with which [`Config::poison_memory`](crate::Config::poison_memory) fills memory
//! before it is reused.

/// A NaN as `f32` and as `f64`, and a huge number as any integer.
pub(crate) const POISON: [u8; 4] = 0x7ff7_a5a5_u32.to_ne_bytes();

pub(crate) fn poison(bytes: &mut [u8]) {
    let (words, rest) = bytes.as_chunks_mut();
    words.fill(POISON);
    rest.fill(POISON[0]);
}
