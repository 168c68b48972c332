//! Reads the usual spellings of numbers quickly.

use std::ops::Range;

use cl_actors_service::{Exact, Scalar};

/// A type that can read the usual spellings of its numbers quickly.
pub trait FastParse: Scalar {
    /// The value of `bytes[cell]`, if that is a plain number with this decimal mark. It is `None`
    /// for any other cell, for an integer that would be rounded and for a value out of range, which
    /// the slow parser then handles.
    fn fast(bytes: &[u8], cell: Range<usize>, mark: u8) -> Option<Self>;
}

macro_rules! integers {
    ($($type:ty)*) => {$(
        impl FastParse for $type {
            #[inline(always)]
            fn fast(bytes: &[u8], cell: Range<usize>, mark: u8) -> Option<Self> {
                match Digits::of(bytes, cell.clone(), mark) {
                    Some(Digits { decimals: Some(_), .. }) => None,
                    Some(Digits { value, is_negative, .. }) => {
                        (if is_negative { -value } else { value }).try_into().ok()
                    }
                    None => str::from_utf8(&bytes[cell]).ok()?.parse().ok(),
                }
            }
        }
    )*};
}

integers!(u32 i32 u64 i64);

impl FastParse for f64 {
    #[inline(always)]
    fn fast(bytes: &[u8], cell: Range<usize>, mark: u8) -> Option<Self> {
        match Digits::of(bytes, cell.clone(), mark) {
            Some(digits) => digits.float(),
            None => long_float(&bytes[cell], mark),
        }
    }
}

impl FastParse for f32 {
    #[inline(always)]
    fn fast(bytes: &[u8], cell: Range<usize>, mark: u8) -> Option<Self> {
        let Some(digits) = Digits::of(bytes, cell.clone(), mark) else {
            return long_float(&bytes[cell], mark);
        };
        let wide = digits.float()?;
        // A second rounding can go wrong only from halfway between two `f32`.
        let is_halfway = wide.to_bits() & ((1 << 29) - 1) == 1 << 28;
        let is_whole = digits.decimals.is_some() || digits.value <= 1 << 24;
        (is_whole && !is_halfway).then_some(wide as f32)
    }
}

#[inline]
fn long_float<T: Scalar + fast_float2::FastFloat>(cell: &[u8], mark: u8) -> Option<T> {
    let value: T = if mark == b'.' {
        fast_float2::parse(cell).ok()?
    } else {
        let mut copy = [0; 32];
        let copy = copy.get_mut(..cell.len())?;
        for (to, &byte) in copy.iter_mut().zip(cell) {
            *to = if byte == b',' {
                b'.'
            } else if byte == b'.' {
                b'?'
            } else {
                byte
            };
        }
        fast_float2::parse(copy).ok()?
    };
    let Exact::Float(float) = value.exact() else { return None };
    let is_sure = match float.abs() {
        0.0 => !cell
            .iter()
            .take_while(|byte| **byte | 32 != b'e')
            .any(|own| (b'1'..=b'9').contains(own)),
        ..16_777_216.0 => true,
        large => large.is_finite() && cell.contains(&mark),
    };
    is_sure.then_some(value)
}

/// A number of up to 16 digits, one of which may be a decimal mark instead.
struct Digits {
    value: i64,
    is_negative: bool,
    /// How many digits follow the mark, if there is one.
    decimals: Option<usize>,
}

impl Digits {
    /// Parses all digits at once in a `u128`, since a loop's end would be mispredicted for most
    /// cells.
    #[inline(always)]
    fn of(bytes: &[u8], cell: Range<usize>, mark: u8) -> Option<Self> {
        const ONES: u128 = u128::MAX / 255;
        let is_negative = *bytes.get(cell.start)? == b'-';
        let len = cell.len().wrapping_sub(usize::from(is_negative));
        if !(1..=16).contains(&len) {
            return None;
        }
        // The last character is the highest byte, and each digit becomes its value.
        let window = match bytes[..cell.end].last_chunk() {
            Some(window) => u128::from_le_bytes(*window),
            None => bytes[cell].iter().fold(0, |all, &byte| all >> 8 | u128::from(byte) << 120),
        };
        let mut digits = (window ^ (ONES * u128::from(b'0'))) & (u128::MAX << (8 * (16 - len)));
        let others = (digits.wrapping_add(ONES * 0x76) | digits) & (ONES * 0x80);
        let mut decimals = None;
        if others != 0 {
            let shift = others.trailing_zeros() - 7;
            if others & (others - 1) != 0 || (digits >> shift) as u8 != mark ^ b'0' || len == 1 {
                return None;
            }
            let before = (1 << shift) - 1;
            digits = digits & !(before << 8 | 0xff) | (digits & before) << 8;
            decimals = Some(15 - shift as usize / 8);
        }
        let value = eight_digits(digits as u64) * 100_000_000 + eight_digits((digits >> 64) as u64);
        Some(Self { value: value as i64, is_negative, decimals })
    }

    /// The digits and the power of ten are exact, so their quotient is the nearest float.
    #[inline(always)]
    fn float(&self) -> Option<f64> {
        const POWERS: [f64; 16] =
            [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
        let magnitude = self.value as f64 / POWERS[self.decimals.unwrap_or(0) % 16];
        let float = f64::from_bits(magnitude.to_bits() | u64::from(self.is_negative) << 63);
        (self.value <= 1 << 53).then_some(float)
    }
}

/// The number whose digits are these bytes, the first in the lowest. Each step joins neighbours.
#[inline(always)]
fn eight_digits(bytes: u64) -> u64 {
    let pairs = bytes.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
    let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}
