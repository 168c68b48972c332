//! Which buffers are kept for reuse, and which one a request gets. This file calls no driver.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::lane::Point;

/// Up to this size, capacities are powers of two. Larger capacities are multiples of this size.
pub(super) const GRAIN: usize = 4096;

/// The pool holds at most three times the most that has been in use, and this much more.
const SLACK: u64 = 64 << 20;

/// Buffers of this size and above get only half of the slack. The rest lets short requests have
/// buffers of their own while a long job fills the pool.
const LARGE: u64 = 1 << 20;

/// The size of the buffer that holds an array of `bytes`.
pub(super) fn capacity_for(bytes: usize) -> usize {
    if bytes < GRAIN { bytes.next_power_of_two().max(256) } else { bytes.next_multiple_of(GRAIN) }
}

/// The commands that the next use of a buffer may have to wait for.
#[derive(Clone, Debug, Default)]
pub(super) struct Uses {
    pub writer: Option<Point>,
    /// The last reader since that writer, on each lane.
    pub readers: SmallVec<[Point; 2]>,
}

impl Uses {
    pub fn all(&self) -> impl Iterator<Item = Point> + use<> {
        self.writer.into_iter().chain(self.readers.clone())
    }
}

/// A buffer that no array holds. The device may still work on it.
#[derive(Debug)]
pub(super) struct Spare<B> {
    pub buffer: B,
    pub capacity: usize,
    pub uses: Uses,
}

/// What the pool can do for a request that found no idle buffer.
#[derive(Debug)]
pub(super) enum Offer<B> {
    /// The room for a new buffer, which is counted already.
    New,
    /// A buffer that another lane still works on.
    Busy(Spare<B>),
    /// There will be room once the device has reached this point.
    Wait(Point),
    /// The buffers in use leave no room.
    Full,
}

/// The key of a spare buffer: sorted by capacity, and then with the most recently returned first.
type PoolKey = (usize, Reverse<u64>);

#[derive(Debug)]
pub(super) struct Pool<B> {
    /// The bytes that arrays hold.
    pub in_use: u64,
    /// The bytes that arrays hold, plus the bytes of spare buffers.
    pub reserved: u64,
    budget: u64,
    most_in_use: u64,
    returns: u64,
    spare: BTreeMap<PoolKey, Spare<B>>,
}

impl<B> Pool<B> {
    pub fn new(budget: u64) -> Self {
        Self { in_use: 0, reserved: 0, budget, most_in_use: 0, returns: 0, spare: BTreeMap::new() }
    }

    pub fn give_back(&mut self, spare: Spare<B>) {
        self.in_use -= spare.capacity as u64;
        self.returns += 1;
        self.spare.insert((spare.capacity, Reverse(self.returns)), spare);
    }

    /// Undoes an [`Offer::New`] whose buffer the driver refused.
    pub fn cancel(&mut self, capacity: usize) {
        self.in_use -= capacity as u64;
        self.reserved -= capacity as u64;
    }

    /// Gives up every spare buffer. The caller releases them after it has unlocked the pool.
    pub fn trim(&mut self) -> Vec<Spare<B>> {
        (self.reserved, self.most_in_use) = (self.in_use, self.in_use);
        std::mem::take(&mut self.spare).into_values().collect()
    }

    /// A spare buffer whose earlier commands are all `harmless`: finished, or in the caller's own lane.
    pub fn take(
        &mut self,
        capacity: usize,
        suits: impl Fn(&B) -> bool,
        harmless: impl Fn(Point) -> bool,
    ) -> Option<Spare<B>> {
        let key =
            *self.fitting(capacity, suits).find(|(_, spare)| spare.uses.all().all(&harmless))?.0;
        self.lend(key)
    }

    /// Makes room for a buffer within the pool's limit, and moves the spare buffers that must be
    /// freed for it into `released`. If the driver has refused an allocation, all spare buffers are
    /// freed.
    pub fn make_room(
        &mut self,
        capacity: usize,
        suits: impl Fn(&B) -> bool,
        driver_refused: bool,
        is_finished: impl Fn(Point) -> bool,
        released: &mut Vec<Spare<B>>,
    ) -> Offer<B> {
        let needed = capacity as u64;
        if self.in_use + needed > self.budget {
            return Offer::Full;
        }
        let slack = if needed < LARGE { SLACK } else { SLACK / 2 };
        let bound = (3 * self.most_in_use.max(self.in_use + needed) + slack).min(self.budget);
        let room = if driver_refused { self.in_use } else { bound - needed };

        let mut first_busy = None;
        let mut oldest_first =
            Vec::from_iter(self.spare.keys().copied().filter(|_| self.reserved > room));
        oldest_first.sort_by_key(|(_, Reverse(returned))| *returned);
        for key in oldest_first {
            match self.spare[&key].uses.all().find(|&point| !is_finished(point)) {
                _ if self.reserved <= room => break,
                // Releasing a busy buffer would free nothing until the device is done with it.
                Some(point) => first_busy = first_busy.or(Some(point)),
                None => {
                    released.extend(self.spare.remove(&key));
                    self.reserved -= key.0 as u64;
                }
            }
        }
        let Some(point) = first_busy.filter(|_| self.reserved > room) else {
            self.reserved += needed;
            self.count_in_use(capacity);
            return Offer::New;
        };
        let oldest = self.fitting(capacity, suits).map(|(key, _)| *key).max_by_key(|key| key.1);
        oldest.and_then(|key| self.lend(key)).map_or(Offer::Wait(point), Offer::Busy)
    }

    /// The spare buffers that suit and are at most a quarter too large.
    fn fitting(
        &self,
        capacity: usize,
        suits: impl Fn(&B) -> bool,
    ) -> impl Iterator<Item = (&PoolKey, &Spare<B>)> {
        let sizes = (capacity, Reverse(u64::MAX))..=(capacity + capacity / 4, Reverse(0));
        self.spare.range(sizes).filter(move |(_, spare)| suits(&spare.buffer))
    }

    fn lend(&mut self, key: PoolKey) -> Option<Spare<B>> {
        self.spare.remove(&key).inspect(|spare| self.count_in_use(spare.capacity))
    }

    fn count_in_use(&mut self, capacity: usize) {
        self.in_use += capacity as u64;
        self.most_in_use = self.most_in_use.max(self.in_use);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    fn any(_: &u64) -> bool {
        true
    }

    fn point(count: u64) -> Point {
        Point { lane: 0, count }
    }

    /// Makes a buffer and gives it back, with a last writer that ends at `count` and is not finished.
    fn use_once(pool: &mut Pool<u64>, capacity: usize, count: u64) -> Offer<u64> {
        let offer = pool.make_room(capacity, any, false, |_| false, &mut Vec::new());
        if let Offer::New = offer {
            let uses = Uses { writer: Some(point(count)), ..Uses::default() };
            pool.give_back(Spare { buffer: count, capacity, uses });
        }
        offer
    }

    #[test]
    fn a_spare_buffer_is_taken_only_if_it_fits_and_its_commands_are_harmless() {
        let mut pool = Pool::new(u64::MAX);
        use_once(&mut pool, 10 * MIB, 1);
        assert!(pool.take(10 * MIB, any, |_| false).is_none());
        assert!(
            pool.take(11 * MIB, any, |_| true).is_none()
                && pool.take(7 * MIB, any, |_| true).is_none()
        );
        assert!(pool.take(10 * MIB, |_| false, |_| true).is_none());
        assert_eq!(pool.take(8 * MIB, any, |_| true).unwrap().capacity, 10 * MIB);
        assert_eq!((pool.in_use, pool.reserved), (10 << 20, 10 << 20));
    }

    #[test]
    fn at_its_bound_the_pool_offers_the_oldest_busy_buffer_or_a_wait() {
        let mut pool = Pool::new(u64::MAX);
        let refused = (1..).find_map(|count| match use_once(&mut pool, 8 * MIB, count) {
            Offer::Busy(spare) => Some(spare),
            _ => None,
        });
        assert_eq!(refused.as_ref().unwrap().buffer, 1);
        assert_eq!(pool.reserved, 56 << 20);
        pool.give_back(refused.unwrap());
        assert!(matches!(use_once(&mut pool, 2 * MIB, 99), Offer::Wait(Point { count: 2, .. })));
        assert!(matches!(use_once(&mut pool, 4096, 99), Offer::New));
    }

    #[test]
    fn only_finished_buffers_are_released_and_the_oldest_go_first() {
        let (mut pool, mut released) = (Pool::new(12 << 20), Vec::new());
        (1..=3).for_each(|count| drop(use_once(&mut pool, 4 * MIB, count)));
        let offer = pool.make_room(MIB, any, false, |point| point.count > 1, &mut released);
        assert!(matches!((offer, &released[..]), (Offer::New, [Spare { buffer: 2, .. }])));
        assert!(matches!(
            pool.make_room(12 * MIB, any, false, |_| true, &mut released),
            Offer::Full
        ));
        assert!(matches!(pool.make_room(MIB, any, true, |_| true, &mut released), Offer::New));
        assert_eq!((released.len(), pool.reserved), (3, 2 << 20));
    }
}
