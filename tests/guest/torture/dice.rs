//! Random choices that follow from a seed.

use burrow::time::Duration;

/// SplitMix64.
pub struct Dice(u64);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    fn roll(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    /// Dice for another goroutine, whose choices then do not depend on the schedule.
    pub fn fork(&mut self) -> Self {
        Self(self.roll())
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.roll() as usize % bound
    }

    pub fn pick<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.below(N)]
    }

    /// Mostly as short as a wake-up, so that timers race with what they wait for.
    pub fn moment(&mut self) -> Duration {
        let longest = self.pick([2_000, 30_000, 30_000, 300_000]);
        Duration::from_nanos(self.below(longest) as u64)
    }
}
